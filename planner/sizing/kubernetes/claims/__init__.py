"""Resource claims: the devices that drivers publish, and which of them a pod gets."""
