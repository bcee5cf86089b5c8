"""The background lane's options, for the commands that replay transcripts."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from longshadow.core.policy.schema import Policy, Reviewer

F = TypeVar("F", bound=Callable[..., Any])

drift_option = click.option("--drift", is_flag=True, help="Look for goal drift too. Downloads a model on first use.")
forecast_option = click.option("--forecast", is_flag=True, help="Show where the risk forecast would have reminded.")


def reviewer_options(function: F) -> F:
    url = "Send consequential calls to this OpenAI-compatible endpoint for a second opinion."
    key = "The environment variable that holds the key for that endpoint. Default: no key is sent."
    function = click.option("--reviewer-key-variable", metavar="NAME", help=key)(function)
    function = click.option("--reviewer-model", metavar="NAME", help="The model to ask for there.")(function)
    return click.option("--reviewer", "reviewer_url", metavar="URL", help=url)(function)


def with_review(
    policy: Policy,
    url: str | None,
    model: str | None,
    key_variable: str | None,
    *,
    drift: bool = False,
    forecast: bool = False,
) -> Policy:
    reviewer = policy.review.reviewer
    if key_variable is not None and url is None:
        raise click.UsageError("--reviewer-key-variable goes with --reviewer")
    if key_variable is not None and not os.environ.get(key_variable):
        raise click.UsageError("--reviewer-key-variable takes the name of an environment variable that is set")
    if url is not None or model is not None:
        if not (url and model):
            raise click.UsageError("--reviewer and --reviewer-model go together")
        try:
            named = Reviewer(url, model, "inline", key_variable="")
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        # The policy's settings, its key variable among them, are for the policy's endpoint.
        reviewer = replace(reviewer, model=model, mode="inline") if reviewer and reviewer.url == url else named
        reviewer = replace(reviewer, key_variable=key_variable or reviewer.key_variable)
    review = replace(policy.review, reviewer=reviewer, drift=drift or policy.review.drift)
    return replace(policy, review=replace(review, forecast=True) if forecast and not review.forecast else review)
