"""The resolved `task` node into a task."""

from collections.abc import Mapping, Sequence
from typing import Any

from filable.errors import InputError
from filable.tasks.given import FileTask
from filable.tasks.settings import FileSettings, TemplateSettings, without_nulls
from filable.tasks.task import Task
from filable.tasks.templated import TemplatedTask
from filable.tasks.vocabulary import Vocabulary
from filable.validation import parse


def load_task(config: Mapping[str, Any], vocabulary: Vocabulary, rows: Sequence[Any] | None = None) -> Task:
    """`rows` stand in for the file of the task `file`."""
    if "min_accuracy" not in config:
        raise InputError("task.min_accuracy is not set: start the task's file with `defaults: [base, _self_]`")
    if "path" in config:
        return FileTask(parse(FileSettings, without_nulls(config), "the task"), vocabulary, rows)
    return TemplatedTask(parse(TemplateSettings, without_nulls(config), "the task"), vocabulary)
