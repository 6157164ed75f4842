"""`detlab diff`."""

import click


@click.command()
def diff() -> int:
    raise click.UsageError("not built yet")
