"""The examples in the descriptors of all ops and shipped blocks, as nodes of a recipe."""

import ast
import re
from dataclasses import dataclass


@dataclass
class Op:
    name: str
    differentiable: list
    outputs: list
    examples: list

    def is_differentiable(self, port):
        return port in self.differentiable or re.sub(r"_\d+$", "", port) in self.differentiable


def listed_ops(gp):
    found = []
    for name in re.findall(r"^  (\w+)", gp.command("ops").stdout.split("file formats:")[0], re.MULTILINE):
        text = gp.command("ops", name).stdout
        patterns = (r"^  port (\w+) \([^)]*has a gradient\)", r"^  output (\w+):", r"^  example: (.*)")
        found.append(Op(name, *(re.findall(pattern, text, re.MULTILINE) for pattern in patterns)))
    return found


def named_arguments(example):
    return ast.parse(example, mode="eval").body.keywords


def with_named_ports(op, number, example):
    """The call with a name for each tensor at a differentiable port, and what the names stand for."""
    ports, arguments = {}, []
    for argument in named_arguments(example):
        text = ast.get_source_segment(example, argument.value)
        if op.is_differentiable(argument.arg):
            is_list = isinstance(argument.value, ast.List) and isinstance(argument.value.elts[0], ast.Call)
            members = [ast.get_source_segment(example, item) for item in argument.value.elts] if is_list else [text]
            names = [f"{op.name}_{number}_{argument.arg}_{i}" for i in range(len(members))]
            ports |= dict(zip(names, members, strict=True))
            text = f"[{', '.join(names)}]" if is_list else names[0]
        arguments.append(f"{argument.arg}={text}")
    return f"{op.name}({', '.join(arguments)})", ports


def graph_of(ops):
    """Nodes for the ports, and for each result; and the ports on which each result depends."""
    graph, results = {}, {}
    for op in ops:
        for number, example in enumerate(op.examples):
            call, ports = with_named_ports(op, number, example)
            graph |= ports
            for field in op.outputs if len(op.outputs) > 1 else [""]:
                name = f"result_{op.name}_{number}_{field}"
                graph[name], results[name] = f"{call}.{field}" if field else call, list(ports)
    return graph, results


def weighted_sum(result):
    return f"sum(real({result} * expi(uniform(0, 6, shape({result})))))"
