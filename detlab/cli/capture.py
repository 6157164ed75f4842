"""`detlab capture`."""

import click


@click.command()
def capture() -> int:
    raise click.UsageError("not built yet")
