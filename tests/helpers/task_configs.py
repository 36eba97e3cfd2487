"""Tasks from the shipped configs, with real tokenizers and no weights."""

import copy
import re
from functools import cache
from pathlib import Path

from tokenizers import Tokenizer

from filable.models.checkpoint import Checkpoint
from filable.tasks.load import load_task
from filable.tasks.vocabulary import Vocabulary
from synthetic import prompts as shipped

GPT2, PYTHIA, SMOL = "gpt2", "EleutherAI/pythia-160m", "HuggingFaceTB/SmolLM2-135M-Instruct"
DOCS = Path(__file__).parents[2] / "docs"


_composed = cache(shipped.task_config)


def task_config(name, **changes):
    return copy.deepcopy(_composed(f"task={name}")) | changes


def make_task(name, model=GPT2, **changes):
    return load_task(task_config(name, **changes), vocabulary(model))


@cache
def vocabulary(model=GPT2):
    return Vocabulary(Checkpoint(model))


def draw(task, variant=None, seed=0, corruptions=None):
    levels = [task.corruptions[name] for name in (task.corruptions if corruptions is None else corruptions)]
    return task.prompts(task.variants[variant or next(iter(task.variants))], seed, levels)


def both(prompts):
    return prompts.discovery + prompts.evaluation


@cache
def tokenizer(model=GPT2):
    return Tokenizer.from_file(str(Checkpoint(model).tokenizer_file))


def text(tokens, model=GPT2):
    return tokenizer(model).decode(list(tokens))


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
