"""A tenant's admins look after its tokens."""

from typing import Annotated

from msgspec import Meta, Struct

from longshadow.server.access import Admin
from longshadow.server.api.routes import Context, Routes, not_found
from longshadow.store.server.tokens import LONGEST_NAME, NO_GRANTS, Grants, Role, Token, TokenError

routes = Routes()


class NewToken(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=LONGEST_NAME)]
    role: Role
    days: Annotated[float, Meta(gt=0, le=36_500)] | None = None
    grants: Grants = NO_GRANTS


class CreatedToken(Struct):
    token: Token
    secret: Annotated[str, Meta(description="Shown this once.")]


class TokenList(Struct):
    tokens: list[Token]


@routes.get("/v1/tokens", Admin)
def list_tokens(context: Context) -> TokenList:
    return TokenList(context.service.tokens.listed(context.token.tenant))


@routes.post("/v1/tokens", Admin, is_keyed=False)
def create_token(context: Context, body: NewToken) -> CreatedToken:
    """Make a token in the admin's own tenant."""
    return CreatedToken(
        *context.service.tokens.create(body.name, body.role, context.token.tenant, body.days, body.grants)
    )


@routes.post("/v1/tokens/{id}/grants", Admin, is_keyed=False)
def set_grants(context: Context, id: str, body: Grants) -> Token:
    """Replace an agent's token's grants. Every replica follows within a second."""
    tokens, tenant = context.service.tokens, context.token.tenant
    try:
        tokens.named(id, tenant)
    except TokenError:
        raise not_found("token") from None
    return tokens.grant(id, body, tenant)


@routes.post("/v1/tokens/{id}/revoke", Admin, is_keyed=False)
def revoke_token(context: Context, id: str) -> Token:
    """Every replica refuses it within a second."""
    try:
        return context.service.tokens.revoke(id, context.token.tenant)
    except TokenError:
        raise not_found("token") from None
