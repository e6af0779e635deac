"""From a user's question to an sbatch header, which is then submitted like any other."""
