"""Signing in and out, accounts, and the log of who changed what."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field, JsonValue

from sortline_service.shifts import Name
from sortline_service.web.accounts import Account, Role
from sortline_service.web.auth import Caller, Engineer, address_of, cookie_name, guarded_router
from sortline_service.web.plant import ThePlant
from sortline_service.web.schemas import Body, Cursor, Limit, Page
from sortline_service.web.status import User
from sortline_service.words import RefusedError

open_router = APIRouter(prefix="/api/v1/auth", tags=["access"])
router = guarded_router("access")
AccountId = Annotated[str, Path(examples=["3fa91c02"])]


class TokenLogin(BaseModel):
    token: str = Field(max_length=1000, examples=["the engineer's token"])


class PasswordLogin(BaseModel):
    name: str = Field(max_length=1000, examples=["early shift"])
    password: str = Field(max_length=1000, examples=["its password"])


class AccountChange(Body):
    role: Role = Field(examples=["operator"])
    password: str | None = Field(None, min_length=8, max_length=1000, examples=["8 or more characters"])


class NewAccount(AccountChange):
    name: Name = Field(examples=["early shift"])


class AccountInfo(User):
    id: str = Field(examples=["3fa91c02"])
    has_password: bool = Field(description="Or else it has a token")
    token: str | None = Field(description="Given only once, when the account is made")


class Change(BaseModel, from_attributes=True):
    id: int
    at: datetime
    who: str = Field(description="An account's name; `token` is the engineer's token", examples=["early shift"])
    address: str = Field(examples=["127.0.0.1"])
    action: str = Field(examples=["begin_lot"])
    facts: dict[str, JsonValue] = Field(examples=[{"name": "2027-014"}])


def _info(account: Account, token: str | None = None) -> AccountInfo:
    return AccountInfo(
        id=account.id, name=account.name, role=account.role, has_password=bool(account.salt), token=token
    )


@open_router.post("/login", status_code=204)
def login(plant: ThePlant, secret: TokenLogin | PasswordLogin, request: Request, response: Response) -> None:
    """Trades a token, or a name and a password, for a cookie, which lasts until the daemon restarts.

    A sign-in over one with a lower role falls back to that after half an hour.
    """
    address = address_of(request)
    if isinstance(secret, TokenLogin):
        account, refusal = plant.access.by_key_or_token(secret.token, address), "wrong_token"
    else:
        account, refusal = plant.access.by_password(secret.name, secret.password, address), "wrong_password"
    if not account:
        raise RefusedError(refusal)
    cookie = plant.access.sign_in(account, request.cookies.get(cookie_name(request), ""))
    secure = bool(plant.file.config.server.certificate)
    response.set_cookie(cookie_name(request), cookie, httponly=True, samesite="strict", secure=secure)
    Caller(account, address, plant.store).did("sign_in")


@open_router.post("/logout", status_code=204)
async def logout(plant: ThePlant, request: Request, response: Response) -> None:
    """Ends the cookie's sign-in."""
    plant.access.sign_out(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request))


@router.get("/accounts")
async def accounts(plant: ThePlant, _: Engineer) -> list[AccountInfo]:
    """Engineer. All but the engineer's token."""
    return [_info(account) for account in plant.access.accounts.all]


@router.post("/accounts", status_code=201)
def add_account(plant: ThePlant, caller: Engineer, account: NewAccount) -> AccountInfo:
    """Engineer. With no password, as for a program, it gets a token."""
    saved = _info(*plant.access.accounts.add(account.name, account.role, account.password))
    caller.did("add_account", name=account.name, role=account.role)
    return saved


@router.put("/accounts/{account}")
def change_account(plant: ThePlant, caller: Engineer, account: AccountId, change: AccountChange) -> AccountInfo:
    """Engineer. With no password, it keeps its password or token. Its sign-ins end."""
    saved = plant.access.accounts.change(account, change.role, change.password)
    caller.did("change_account", name=saved.name, role=saved.role, new_password=bool(change.password))
    return _info(saved)


@router.delete("/accounts/{account}", status_code=204)
def delete_account(plant: ThePlant, caller: Engineer, account: AccountId) -> None:
    """Engineer. Its sign-ins end."""
    caller.did("delete_account", name=plant.access.accounts.remove(account).name)


@router.get("/changes")
def changes(plant: ThePlant, _: Engineer, limit: Limit = 100, cursor: Cursor = None) -> Page[Change]:
    """Engineer. Every order, change and sign-in, with who and when."""
    return Page[Change].of(plant.store.history().changes(limit + 1, cursor), limit)
