"""The limits of QOS and associations, as acct_policy.c in Slurm's source applies them."""
