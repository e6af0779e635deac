"""What a checked file gets beside its verdicts: advice, corrections and totals."""
