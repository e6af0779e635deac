"""How a job's GPUs are spread over nodes, and how fast those talk."""

from dataclasses import dataclass

GIGA, TERA, MICRO = 1e9, 1e12, 1e-6
EFA_BYTES = 12.5 * GIGA  # a second, for each interface: 100 Gbps, as on p4d and p5. Newer ones carry more
TCP_BYTES = 1.25 * GIGA  # a second: the 10 Gbps of one flow in a placement group
EFA_SECONDS, TCP_SECONDS = 30 * MICRO, 150 * MICRO  # for one hop between nodes; a judgement


@dataclass(frozen=True, slots=True)
class Wiring:
    per_node: int = 8
    efa_interfaces: int = 0

    @property
    def network(self) -> tuple[float, float]:
        """Between two nodes: the seconds of one hop, and bytes a second."""
        return (EFA_SECONDS, self.efa_interfaces * EFA_BYTES) if self.efa_interfaces else (TCP_SECONDS, TCP_BYTES)
