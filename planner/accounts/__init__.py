"""Who a user is at the provider of sign-on, and what their API tokens may do."""
