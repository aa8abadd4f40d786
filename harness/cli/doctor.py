"""robconform doctor"""

from typing import Annotated

import typer

from harness.cli.options import RHome, Robustbase, r_choice
from harness.model.errors import IncompleteError, UsageError


def doctor(
    r_home: RHome = None,
    robustbase: Robustbase = None,
    install: Annotated[bool, typer.Option("--install", help="Install the managed R now if it is missing.")] = False,
    reinstall: Annotated[bool, typer.Option("--reinstall", help="Install the managed R afresh.")] = False,
    add_package: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Add an R package from conda-forge to the managed R.")
    ] = None,
    compile_now: Annotated[bool, typer.Option("--compile", help="Compile every estimator now, on all cores.")] = False,
) -> None:
    """Show which R and versions are in use, and how to mend what is missing.

    \b
    Examples:
      robconform doctor
      robconform doctor --install            get R now, to work offline later
      robconform doctor --compile            so that no first fit has to wait
      robconform doctor --add-package ellipse
      robconform doctor --r-home "$(R RHOME)"
    """
    from harness.methods import r_packages
    from harness.reporting.results import python_environment
    from r_bridge import managed, session

    def show(values: dict[str, str]) -> None:
        typer.echo("".join(f"  {name:<11} {value}\n" for name, value in values.items()), nl=False)

    choice = r_choice(r_home, robustbase)
    changes_r = install or reinstall or add_package
    if choice.home and changes_r:
        raise UsageError("Only the managed R can be installed or added to: leave out --r-home.")
    typer.echo("Python")
    show(python_environment())
    if compile_now:
        _compile()
        if not changes_r:
            return
    managed.check_platform()
    typer.echo(f"Your R, in {choice.home}" if choice.home else f"Managed R, in {managed.prefix(choice.robustbase)}")
    if reinstall:
        managed.discard(choice.robustbase)
    if add_package:
        managed.add_packages(choice.robustbase, add_package)
    if not (choice.home or changes_r or managed.is_installed(choice.robustbase)):
        typer.echo("  Not installed yet. The first command that needs R installs it. To install it now, add --install.")
        return
    r = session(choice)
    versions = r.versions(*r_packages()) | choice.added_packages()
    show(versions)
    for package in r_packages():
        if package in versions:
            r.load(package)
        else:
            remedy = f' In R: install.packages("{package}")' if choice.home else ""
            typer.echo(f"{package} is missing, so its cases will be not_run.{remedy}")
    for package in choice.added_packages():
        r.load(package)
    if "robustbase" not in versions:
        raise IncompleteError("The suite cannot run without robustbase.")
    typer.echo("R works.")


def _compile() -> None:
    from harness.execution.runner import available_cores
    from py_estimators.precompile import compile_all

    typer.echo("Compiling whatever the estimators still lack. That can take a minute.")
    typer.echo(f"All {len(compile_all(available_cores()))} kernels are compiled.")
