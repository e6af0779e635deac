"""The cached EC2 catalogue, and the refreshes that fill it."""
