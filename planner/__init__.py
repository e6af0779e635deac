"""Nodefit: what an accelerator job on AWS will get, before you submit it."""
