"""The last stage, after accounting: which nodes a job gets, and how it is dealt over them."""
