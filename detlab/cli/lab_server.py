"""JupyterLab, with `python3` meaning the Python that has detlab and not a user's own kernelspec."""

import sys

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec, KernelSpecManager


class OwnKernelFirst(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        if kernel_name == NATIVE_KERNEL_NAME:
            return KernelSpecManager(kernel_dirs=[]).get_kernel_spec(kernel_name)
        return super().get_kernel_spec(kernel_name)


if __name__ == "__main__":
    from jupyterlab.labapp import LabApp

    manager = "--ServerApp.kernel_spec_manager_class=detlab.cli.lab_server.OwnKernelFirst"
    LabApp.launch_instance([*sys.argv[1:], manager])  # type: ignore[no-untyped-call]
