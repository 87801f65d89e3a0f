"""The checks that routes depend on: who is calling, and whether their role is enough."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sortline_service.store import Store
from sortline_service.web.accounts import Account, Role
from sortline_service.web.plant import ThePlant
from sortline_service.words import RefusedError

_bearer = HTTPBearer(auto_error=False, description="The engineer's token, or an account's")


@dataclass(frozen=True)
class Caller:
    account: Account
    address: str
    store: Store

    def did(self, action: str, **facts: object) -> None:
        self.store.log_change(self.account.name, self.address, action, facts)

    @contextmanager
    def ordering(self, action: str, **facts: object) -> Iterator[None]:
        """An order that got no answer may have been followed all the same, so it is logged too."""
        try:
            yield
        except RefusedError as error:
            if error.code == "no_answer":
                self.did(action, **facts, unanswered=True)
            raise
        self.did(action, **facts)


def cookie_name(request: Request) -> str:
    """Browsers share cookies among a host's ports."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"sortline_{port if port.isascii() and port.isdigit() else 80}"


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


async def _account(
    request: Request, plant: ThePlant, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Account | None:
    if bearer:
        return plant.access.by_token(bearer.credentials, address_of(request))
    return plant.access.by_cookie(request.cookies.get(cookie_name(request), ""))


Anyone = Annotated[Account | None, Depends(_account)]


def _at_least(role: Role) -> Callable[..., Awaitable[Caller]]:
    async def check(request: Request, plant: ThePlant, account: Anyone) -> Caller:
        if not account:
            raise RefusedError("sign_in")
        if not account.role.covers(role):
            raise RefusedError("role", role)
        return Caller(account, address_of(request), plant.store)

    return check


Operator = Annotated[Caller, Depends(_at_least(Role.OPERATOR))]
Engineer = Annotated[Caller, Depends(_at_least(Role.ENGINEER))]


async def may_read(plant: ThePlant, account: Anyone) -> None:
    """Anyone on this PC may watch. Where the network can reach the daemon, watching needs a role too."""
    if not (account or plant.on_loopback):
        raise RefusedError("sign_in")


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(prefix="/api/v1", tags=[tag], dependencies=[Depends(may_read)])
