"""An import-linter contract that, unlike the built-in ones, lets a function import late."""

import copy
import linecache
from pathlib import Path

from importlinter import Contract, ContractCheck, fields, output

SOURCE = Path(__file__).parents[1] / "tasks"


def is_late(importer, line_number):
    path = SOURCE.joinpath(*importer.split(".")).with_suffix(".py")
    return linecache.getline(str(path), line_number).startswith(" ")


class ForbiddenOnImport(Contract):
    source_modules = fields.ListField(subfield=fields.StringField())
    forbidden_modules = fields.ListField(subfield=fields.StringField())

    def check(self, graph, verbose):
        graph = copy.deepcopy(graph)
        for importer in graph.modules:
            for imported in graph.find_modules_directly_imported_by(importer):
                details = graph.get_import_details(importer=importer, imported=imported)
                if all(is_late(importer, detail["line_number"]) for detail in details):
                    graph.remove_import(importer=importer, imported=imported)
        chains = [
            chain
            for source in self.source_modules
            for forbidden in self.forbidden_modules
            if (chain := graph.find_shortest_chain(source, forbidden))
        ]
        return ContractCheck(kept=not chains, metadata={"chains": chains})

    def render_broken_contract(self, check):
        for chain in check.metadata["chains"]:
            output.print_error(" -> ".join(chain))
