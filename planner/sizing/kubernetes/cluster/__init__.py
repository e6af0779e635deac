"""What every stage works on: nodes, pods and policies, as observed or as estimated."""
