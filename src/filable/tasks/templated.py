"""A task whose prompts are drawn from templates and word lists, as IOI's and greater-than's are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from filable.errors import InputError
from filable.levels import TaskLevel
from filable.tasks.draws import Draws
from filable.tasks.prompts import OTHER, Prompt, Tokens
from filable.tasks.settings import StepSettings, TemplateSettings, VariantSettings, listed, without_nulls
from filable.tasks.task import Axis, Task, check_pair, segment_names
from filable.tasks.templates import EMPTY, Filling, Step, Template, WordLists, parse_templates, parse_word_lists
from filable.tasks.vocabulary import Encoded, Span, Vocabulary
from filable.validation import parse

# Fruitless draws in a row after which the word lists count as exhausted.
PATIENCE = 5_000


@dataclass(frozen=True)
class Drawn:
    template: Template
    filling: Filling
    prompt: Prompt  # with no corruption yet


class TemplatedTask(Task):
    def __init__(self, settings: TemplateSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self._encode = lru_cache(maxsize=2**14)(vocabulary.encode)  # variants and corruptions share many texts
        self._templates = parse_templates(settings.templates, "task.templates")
        self._lists = parse_word_lists(settings.words, "task.words")
        self._step = Step.parse(settings, "task")
        self._one_token, self._segments = listed(settings.one_token), segment_names(listed(settings.segments))
        self._kind = settings.answer_kind or "text"
        self._right = parse_templates(settings.answers, "task.answers")
        self._wrong = parse_templates(settings.wrong_answers, "task.wrong_answers")
        for level in self.variants.values():
            self._check_level("variant", level)
        for level in self.corruptions.values():
            self._check_level("corruption", level)

    @property
    def segments(self) -> tuple[str, ...]:
        return self._segments

    def _check_level(self, axis: Axis, level: TaskLevel) -> None:
        """One trial filling shows which slots there are."""
        templates, lists = self._variant(level if axis == "variant" else next(iter(self.variants.values())))
        draws = Draws(0, "trial")
        filling = self._step.apply(EMPTY, lists, draws)
        if axis == "corruption":
            _corruption(level).apply(filling, lists, draws)
        named = {slot for template in (*templates, *self._right, *self._wrong) for slot in template.slots}
        if unknown := named.union(self._segments, self._one_token) - filling.words.keys():
            raise InputError(
                f"the task {self.name} uses the slot {min(unknown)!r}, but `draw` and `set` fill only "
                f"{', '.join(filling.words)}"
            )

    def _variant(self, level: TaskLevel) -> tuple[list[Template], WordLists]:
        settings = parse(VariantSettings, without_nulls(level.settings), place := f"variant={level.name}")
        templates = parse_templates(settings.templates, place) or self._templates
        if not templates:
            raise InputError(f"neither the task {self.name} nor {place} has `templates`")
        swap = listed(settings.swap)
        if swap and not (len(set(swap)) == len(swap) == 2 and all(t.slots.issuperset(swap) for t in templates)):
            raise InputError(f"{place}.swap must name two slots that every template has")
        names = dict(zip(swap, reversed(swap), strict=True))
        return [template.renamed(names) for template in templates], {
            **self._lists,
            **parse_word_lists(settings.words, f"{place}.words"),
        }

    def _draw(self, variant: TaskLevel, seed: int, corruptions: Sequence[TaskLevel]) -> list[Prompt]:
        templates, lists = self._variant(variant)
        seed = seed if self.settings.shuffle else 0
        clean = self._draw_clean(templates, lists, Draws(seed, "clean"))
        corrupt = {}
        for level in corruptions:
            step, draws = _corruption(level), Draws(seed, f"corruption/{level.name}")
            corrupt[level.name] = [self._corrupt(drawn, step, lists, draws) for drawn in clean]
        return [
            replace(drawn.prompt, corrupt={name: tokens[index] for name, tokens in corrupt.items()})
            for index, drawn in enumerate(clean)
        ]

    def _draw_clean(self, templates: list[Template], lists: WordLists, draws: Draws) -> list[Drawn]:
        """Distinct prompts, so that none is in both splits."""
        found: list[Drawn] = []
        seen: set[str] = set()
        fruitless, passed_over = 0, ""
        while len(found) < self.n_prompts:
            if (fruitless := fruitless + 1) > max(PATIENCE, 20 * len(found)):
                if not found:
                    raise InputError(f"the task {self.name} gives no prompt that this model can take: {passed_over}")
                others = f" (others were passed over: {passed_over})" if passed_over else ""
                raise self._too_few(f"the task {self.name} gives only {len(found)} distinct prompts{others}")
            template, filling = draws.pick(templates), self._step.apply(EMPTY, lists, draws)
            text, spans = template.fill(filling.words)
            if text in seen:
                continue
            seen.add(text)
            try:
                encoded = self._encode(text)
                if fault := self._split_word(encoded, spans):
                    passed_over = f"in {text[:200]!r}, {fault}"
                    continue
                found.append(Drawn(template, filling, self._prompt(encoded, spans, filling)))
            except InputError as error:
                raise InputError(f"the task {self.name}, in {text[:200]!r}: {error}") from None
            fruitless = 0
        return found

    def _prompt(self, encoded: Encoded, spans: list[tuple[str, Span]], filling: Filling) -> Prompt:
        segments = [OTHER] * len(encoded.tokens)
        for slot, span in spans:
            if slot in self._segments:
                for position in encoded.positions(span):
                    segments[position] = slot
        right, wrong = ([answer.fill(filling.words)[0] for answer in side] for side in (self._right, self._wrong))
        return Prompt(encoded.tokens, {}, *self.answers.tokens(encoded, self._kind, right, wrong), tuple(segments))

    def _corrupt(self, drawn: Drawn, step: Step, lists: WordLists, draws: Draws) -> Tokens:
        for _ in range(PATIENCE if step.draws else 1):
            words = step.apply(drawn.filling, lists, draws).words
            text, spans = drawn.template.fill(words)
            changed = [(slot, span) for slot, span in spans if words[slot] != drawn.filling.words[slot]]
            try:
                encoded = self._encode(text)
                check_pair(drawn.prompt.clean, encoded.tokens)
            except InputError as error:
                fault = str(error)
            else:
                if not (fault := self._split_word(encoded, changed)):
                    return encoded.tokens
        clean = drawn.template.fill(drawn.filling.words)[0]
        raise InputError(f"{step.place} turns {clean[:200]!r} into {text[:200]!r}, but {fault}")

    def _split_word(self, encoded: Encoded, spans: list[tuple[str, Span]]) -> str:
        """What breaks the task's `one_token`, if anything does."""
        for slot, span in spans:
            if slot in self._one_token and not encoded.is_one_token(span):
                return f"{encoded.text[slice(*span)]!r} is not one token under {self.vocabulary.model}"
        return ""


def _corruption(level: TaskLevel) -> Step:
    place = f"corruption={level.name}"
    return Step.parse(parse(StepSettings, without_nulls(level.settings), place), place)
