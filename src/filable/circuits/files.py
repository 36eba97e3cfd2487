"""A circuit as another tool or a person wrote it: EAP-IG's graph JSON, or a list of names."""

import json
import re
from pathlib import Path
from typing import Any

from filable.circuits.given import Given
from filable.errors import InputError, located
from filable.models.graph import Graph
from filable.models.parts import ENDS, names_in, read_parts, split_names
from filable.textfiles import read_text

MAX_BYTES = 2**28


def given_circuit(value: str | list[str], graph: Graph) -> Given:
    """From a file's path, or from names."""
    if isinstance(value, list):
        names = names_in(value, "circuit")
    elif not value.startswith("[") and len(value) < 4000 and (path := Path(value).expanduser()).is_file():
        return read_circuit(path, graph)
    elif re.search(r"[/\\]|\.[a-z]{3,5}$", value.lower()):
        raise InputError(f"the circuit file {value} does not exist")
    else:
        names = split_names(value)
    return _of_names(" ".join(names) if len(names) < 7 else f"a list of {len(names):,} names", names, graph)


def graph_in(path: Path) -> Graph | None:
    """The model's shape, if the file records it."""
    content = _content(path)
    with located(path):
        return _graph(content) if isinstance(content, dict) and "cfg" in content else None


def read_circuit(path: Path, graph: Graph) -> Given:
    content = _content(path)
    with located(path):
        if isinstance(content, dict):
            if "cfg" in content and (own := _graph(content)) != graph:
                raise InputError(f"it is the graph of another model, with {_shape(own)}. This one has {_shape(graph)}")
            content = _names_in_graph(content)
        if not (isinstance(content, list) and all(isinstance(name, str) for name in content)):
            raise InputError("it is neither the graph JSON of EAP-IG and MIB, nor a list of names")
        return _of_names(path.name, content, graph)


def _content(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit for a circuit, {MAX_BYTES // 2**20} MiB")
    if path.suffix.lower() in (".pt", ".pth", ".pkl"):
        raise InputError(f"{path} is a pickle, which can run code: save the graph with to_json")
    text = read_text(path)
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None
    return split_names(re.sub(r"#.*", "", text))  # also a JSON list: as numbers, 9.10 would become 9.1


def _graph(content: dict[str, Any]) -> Graph:
    match content["cfg"]:
        case {"n_layers": int(layers), "n_heads": int(heads), **rest} if 0 < layers <= 200 and 0 < heads <= 200:
            return Graph(layers, heads, bool(rest.get("parallel_attn_mlp")))
    raise InputError("its cfg must give n_layers and n_heads")


def _shape(graph: Graph) -> str:
    return f"{graph.n_layers} layers of {graph.n_heads} heads" + " and parallel MLPs" * graph.parallel_mlp


def _names_in_graph(content: dict[str, Any]) -> Any:
    """Its edges. Failing any, its nodes, as a method that scores nodes leaves them."""
    match content:
        case {"filable": {"core": {"components": components}}}:
            return components
    if "neurons" in json.dumps(content.get("nodes")):
        raise InputError("it holds a circuit of neurons, and filable measures edges, heads and MLPs")
    edges, nodes = (_held(content.get(kind, {}), kind) for kind in ("edges", "nodes"))
    if not edges and any(isinstance(edge, dict) and edge.get("score") for edge in content.get("edges", {}).values()):
        raise InputError("it has scores, and no edge is in_graph: choose a circuit first, as apply_topn does")
    return edges or [name for name in nodes if name not in ENDS]


def _held(entries: Any, kind: str) -> list[str]:
    if not isinstance(entries, dict):
        raise InputError(f"its {kind} must be an object, from each name to its in_graph. Or give a plain list of names")
    flags = {name: entry.get("in_graph") if isinstance(entry, dict) else entry for name, entry in entries.items()}
    if unclear := [name for name, flag in flags.items() if flag not in (True, False)]:
        raise InputError(f"in_graph must be true or false, and that of {unclear[0][:80]} is not")
    return [name for name, flag in flags.items() if flag]


def _of_names(name: str, names: list[str], graph: Graph) -> Given:
    parts = read_parts(graph, names)
    if not (parts.components or parts.edges):
        raise InputError("the circuit is empty")
    if parts.components and parts.edges:
        component = graph.component_names[parts.components[0]]
        raise InputError(
            f"a circuit is a list of edges or of components, and this has both {next(iter(parts.edges))} and "
            f"{component}. For all the edges out of a component, write {component}->*"
        )
    edges = sorted({index for indices in parts.edges.values() for index in indices})
    return Given(name=name, components=parts.components, edges=tuple(edges))
