from typer.testing import CliRunner

from statebook.cli import app


def explain(project, one):
    kubeconfig = project.cluster.control_plane.kubeconfig
    flags = [f"--watches-file={project.watches_file}", f"--kubeconfig={kubeconfig}"]
    command = ["explain", f"{one.obj['kind']}.{project.group}/{one.name}", "-n", one.namespace]
    return CliRunner().invoke(app, [*command, *flags], catch_exceptions=False).output
