"""What every request passes on its way to a view: limits, pools, deadlines, sign-in and metrics."""
