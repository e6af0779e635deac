"""Options that several commands share. Values stay text here: the services read and check them."""

from typing import Annotated, Any

import typer

NODE = "Kubernetes node settings"


def text_option(description: str, panel: str | None = None) -> Any:
    return typer.Option(help=description, rich_help_panel=panel, metavar="VALUE")


Provisioner = Annotated[str | None, text_option("nodegroup or karpenter.", NODE)]
