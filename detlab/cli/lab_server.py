"""The JupyterLab of `detlab lab`. Its arguments are a cell tag, a notebook, and Lab's options."""

import sys
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec, KernelSpecManager
from nbclient import NotebookClient

_SETTINGS = [
    "--ServerApp.kernel_spec_manager_class=detlab.cli.lab_server.OwnKernelFirst",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
_NEWS = "@jupyterlab/apputils-extension:announcements"


class OwnKernelFirst(KernelSpecManager):
    """`python3` means the Python that has detlab, and not a user's own kernelspec."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        if kernel_name == NATIVE_KERNEL_NAME:
            return KernelSpecManager(kernel_dirs=[]).get_kernel_spec(kernel_name)
        return super().get_kernel_spec(kernel_name)


def _without_news(_handler: Any, config: dict[str, Any]) -> dict[str, Any]:
    return config | {"disabledExtensions": [*config.get("disabledExtensions", ()), _NEWS]}


async def _run_cells(server: Any, path: Path, tag: str) -> None:
    """In the kernel that the page will join, where it then finds the widgets alive."""
    session = await server.session_manager.create_session(
        path=path.name, name=path.name, type="notebook", kernel_name=NATIVE_KERNEL_NAME
    )
    notebook = nbformat.read(path, as_version=4)
    kernel = server.kernel_manager.get_kernel(session["kernel"]["id"])
    client = NotebookClient(notebook, km=kernel, allow_errors=True, record_timing=False)
    connection = await client.async_start_new_kernel_client()
    try:
        for index, cell in enumerate(notebook.cells):
            if tag in cell.metadata.get("tags", ()):
                await client.async_execute_cell(cell, index)
    finally:
        connection.stop_channels()
    nbformat.write(notebook, path)
    server.contents_manager.notary.sign(nbformat.read(path, as_version=4))


def main(tag: str, notebook: str, *options: str) -> None:
    from jupyterlab.labapp import LabApp

    server = LabApp.initialize_server(argv=[notebook, *options, *_SETTINGS])  # type: ignore[no-untyped-call]
    server.web_app.settings["page_config_hook"] = _without_news
    if tag:
        server.io_loop.run_sync(lambda: _run_cells(server, Path(notebook), tag))
    server.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
