"""A trainer's job, as its command and its configs describe it."""

from dataclasses import dataclass, replace

from planner.sizing.llm.training.setup import Training


@dataclass(frozen=True, slots=True)
class TrainerJob:
    trainer: str  # such as TRL; empty where only a launcher's or DeepSpeed's config was given
    model: str | None = ""  # None where it hangs on something that the text does not say
    training: Training | None = None  # None where only the weights are weighed. "ddp" stands for one GPU too
    revision: str | None = None
    dataset: str = ""
    recipe: tuple[tuple[str, str], ...] = ()  # TRL's settings that bear on what is learnt, which a plan keeps
    unmodelled: tuple[str, ...] = ()  # settings that bear on memory in ways that are not worked out
    missing: tuple[str, ...] = ()  # of those, configs and variables that were not given
    savers: tuple[str, ...] = ()  # kernels and offloaded activations, which can only lower it
    assumed: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # values that the trainer would not take, each as a sentence
    is_script: bool = False  # a user's own, which may do more than its flags say
    is_copy: bool = False  # a file that is named as one of TRL's scripts is, and is taken for it
    reads_home: bool = False  # `accelerate launch` names no config, so one in the user's home may shard it
    is_length_assumed: bool = False
    is_packed: bool = False  # every sequence is of the whole length
    least_weight_bytes: float = 2  # of one weight, for a trainer whose settings are not read
    stated_layers: int | None = None  # where `model` only names its tokenizer; 0 where it does not say
    output: str | None = ""  # the folder that it saves to
    checkpoints: int = 1  # that it keeps; 1 where it keeps them all, since their number is not known

    @property
    def is_trl(self) -> bool:
        """Whether TRL's own script is all that it runs."""
        return self.trainer == "TRL" and not self.is_script and not self.is_copy

    def on(self, gpus: int) -> Training:
        assert self.training
        is_alone = gpus == 1 and self.training.strategy == "ddp"
        return replace(self.training, gpus=gpus, strategy="single" if is_alone else self.training.strategy)
