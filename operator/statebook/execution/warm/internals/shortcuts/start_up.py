"""What every ansible-playbook does as it starts, done once in the launcher."""

import copy
import re
from typing import Any

from ansible.cli.playbook import PlaybookCLI
from ansible.plugins import loader

from statebook.execution.warm.internals.speedups import speedup


@speedup("one argument parser", needs={"ansible.cli.playbook:PlaybookCLI.init_parser": "self"})
def build_the_argument_parser() -> None:
    program = PlaybookCLI(["ansible-playbook"])
    program.init_parser()
    program.parser.parse_args(["playbook.yml", "-e", "@vars.yml"])
    PlaybookCLI.init_parser = lambda self: setattr(self, "parser", program.parser)


@speedup("filled caches")
def fill_lazy_caches() -> None:
    """Mostly regular expressions, which are compiled on first use."""
    from ansible.parsing.dataloader import DataLoader
    from ansible.template import Templar
    from ansible.utils.collection_loader import AnsibleCollectionRef
    from ansible.vars.clean import clean_facts

    clean_facts({"name": "value"})
    AnsibleCollectionRef.is_valid_fqcr("namespace.collection.name")
    loader.inventory_loader.get("ini")._compile_patterns()
    copy.deepcopy(DataLoader().load("- {text: a, number: 1, flag: true}"))
    templar = Templar(loader=None)
    getattr(templar, "_engine", templar).environment.lexer  # noqa: B018


@speedup(
    "unread plugin documentation",
    needs={"ansible.plugins.loader:PluginLoader._load_config_defs": "name module path"},
)
def skip_documentation_without_options() -> None:
    """Ansible remembers a plugin's options, but reads its documentation again if it has none."""
    read = loader.PluginLoader._load_config_defs
    plain = {
        path
        for _, plugins in loader.get_all_plugin_loaders()
        for path, module in plugins._module_cache.items()
        if not re.search("options|extends_doc", str(getattr(module, "DOCUMENTATION", "")))
    }

    def reading(self: Any, name: str, module: object, path: str) -> None:
        if path not in plain:
            read(self, name, module, path)

    loader.PluginLoader._load_config_defs = reading
