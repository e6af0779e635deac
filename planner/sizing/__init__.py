"""The rules: plain Python, with no Django, boto3 or I/O."""
