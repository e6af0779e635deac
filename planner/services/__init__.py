"""One function per question. Pages, the API and the command all call these."""
