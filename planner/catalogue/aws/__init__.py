"""The one reader of AWS. Only refreshes and the snapshot maker import it, since boto3 is slow to load."""
