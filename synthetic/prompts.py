"""Real prompts, as the shipped configuration makes them."""

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from filable.models.checkpoint import Checkpoint
from filable.paths import CONF
from filable.tasks.load import load_task
from filable.tasks.prompts import PromptSet
from filable.tasks.vocabulary import Vocabulary


def task_config(*overrides: str) -> dict:
    with initialize_config_dir(str(CONF), version_base=None):
        return OmegaConf.to_container(compose("config", overrides=list(overrides)).task, resolve=True)


def real_prompts(model: str, task: str, n_prompts: int, *overrides: str) -> PromptSet:
    """The first variant and seed."""
    config = task_config(f"task={task}", f"task.n_discovery={n_prompts}", f"task.n_eval={n_prompts}", *overrides)
    loaded = load_task(config, Vocabulary(Checkpoint(model)))
    return loaded.prompts(next(iter(loaded.variants.values())), 0, list(loaded.corruptions.values()))
