"""What each role may do. Every route names one of these as the type of a parameter."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request

from longshadow.store.server.tokens import Role, Token


class Needs:
    def __init__(self, *roles: Role) -> None:
        self.roles = roles

    async def __call__(self, request: Request) -> Token:
        token: Token = request.state.token
        if token.role not in self.roles:
            raise HTTPException(403, f"this needs the role {' or '.join(self.roles)}, and the token has {token.role}")
        return token


Anyone = Annotated[Token, Depends(Needs(*Role))]
Agent = Annotated[Token, Depends(Needs(Role.AGENT, Role.ADMIN))]
"""An agent acts under its token's name only. An admin may act as any agent of the tenant."""
Viewer = Annotated[Token, Depends(Needs(Role.VIEWER, Role.APPROVER, Role.ADMIN))]
Approver = Annotated[Token, Depends(Needs(Role.APPROVER, Role.ADMIN))]
Admin = Annotated[Token, Depends(Needs(Role.ADMIN))]
