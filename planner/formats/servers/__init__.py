"""The command lines of vLLM and SGLang, read as their own parsers do, and written."""
