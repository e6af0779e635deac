"""The Neuron scheduler extension places only some counts of devices on a node whose devices form a torus."""

from planner.sizing.hardware import ec2_name
from planner.sizing.kubernetes.cluster.devices import neuron_devices, places_neuron_devices
from planner.sizing.kubernetes.cluster.model import Cause, Node, Pod


def neuron_rules_out(pod: Pod, node: Node) -> Cause | None:
    devices = neuron_devices(pod.requests)
    return None if places_neuron_devices(ec2_name(node.instance_type), devices) else Cause("device_count", str(devices))
