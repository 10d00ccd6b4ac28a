"""Where an Azure storage account is and who the user is, found once and handed to every library,
so that none goes looking in a cloud's metadata service."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from tan_core.errors import TanError

from .extras import require

PUBLIC_CLOUD = "core.windows.net"
# Variables, by the name that a connection string has for the same setting.
VARIABLES = {
    "accountname": ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"),
    "accountkey": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"),
    "sharedaccesssignature": ("AZURE_STORAGE_SAS_TOKEN",),
}
# Variables of a service principal, by the name that Arrow and azure-identity have for each.
PRINCIPAL = {
    "tenant_id": "AZURE_TENANT_ID",
    "client_id": "AZURE_CLIENT_ID",
    "client_secret": "AZURE_CLIENT_SECRET",
}


@dataclass(frozen=True)
class Access:
    """What a library needs to reach an account."""

    account: str
    endpoint: str  # of its blobs
    # By Arrow's names. Empty only if the user asked for Azure's own search for credentials.
    credentials: tuple[tuple[str, str], ...] = field(repr=False)

    @property
    def sas_token(self) -> str | None:
        """The shared access signature, if that is the credential."""
        return dict(self.credentials).get("sas_token")

    def arrow_options(self) -> dict[str, str]:
        """As Arrow takes it, which puts the account before a host that starts with a dot, and
        after any other."""
        url = urlsplit(self.endpoint)
        if url.path == f"/{self.account}":
            host = url.netloc
        elif not url.path and url.netloc.startswith(f"{self.account}."):
            host = url.netloc.removeprefix(self.account)
        else:
            raise TanError(
                f"Azure's BlobEndpoint must be https://{self.account}.DOMAIN or "
                f"http(s)://HOST/{self.account}"
            )
        options = dict(self.credentials)
        if self.sas_token:
            options["sas_token"] = f"?{self.sas_token}"  # it is appended to the URL as it is
        options["blob_storage_authority"] = host
        options["dfs_storage_authority"] = host.replace(".blob.", ".dfs.", 1)
        options["blob_storage_scheme"] = url.scheme
        options["dfs_storage_scheme"] = url.scheme
        return options

    def sdk_credential(self) -> Any:
        """As azure-storage-blob takes it."""
        given = dict(self.credentials)
        if "account_key" in given:
            return {"account_name": self.account, "account_key": given["account_key"]}
        if self.sas_token:
            return require("azure.core.credentials", "azure").AzureSasCredential(self.sas_token)
        identity = require("azure.identity", "azure")
        if given:
            return identity.ClientSecretCredential(**given)
        return identity.DefaultAzureCredential()

    def storage_options(self) -> dict[str, str] | None:
        """As Polars and deltalake take it. None where they would search in their own way."""
        if not self.credentials:
            return None
        options = {f"azure_storage_{name}": value for name, value in self.credentials}
        options["azure_storage_account_name"] = self.account
        options["azure_storage_endpoint"] = self.endpoint
        if self.endpoint.startswith("http://"):
            options["azure_allow_http"] = "true"
        return options


def configured_account() -> tuple[str | None, str]:
    """The account that the environment names, if any, and the domain of its cloud."""
    settings = _settings()
    return settings.get("accountname"), settings.get("endpointsuffix", PUBLIC_CLOUD)


def access(account: str, cloud: str) -> Access:
    """The access to an account, from credentials that the user gave or asked for."""
    settings = _settings()
    if settings.get("accountname", account) != account:  # they are for another account
        settings = {}
    endpoint = settings.get("blobendpoint", f"https://{account}.blob.{cloud}").rstrip("/")
    return Access(account, endpoint, tuple(_credentials(account, settings).items()))


def _credentials(account: str, settings: dict[str, str]) -> dict[str, str]:
    if "accountkey" in settings:
        return {"account_key": settings["accountkey"]}
    sas_token = settings.get("sharedaccesssignature", "").removeprefix("?")
    if sas_token:
        return {"sas_token": sas_token}
    principal = {name: os.environ.get(variable, "") for name, variable in PRINCIPAL.items()}
    if all(principal.values()):
        return principal
    if os.environ.get("AZURE_TOKEN_CREDENTIALS", "").strip():
        return {}
    raise TanError(
        f"the Azure account {account} needs credentials: set AZURE_STORAGE_CONNECTION_STRING, "
        "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN for it; or AZURE_TENANT_ID, "
        "AZURE_CLIENT_ID and AZURE_CLIENT_SECRET; or AZURE_TOKEN_CREDENTIALS, to dev for "
        "`az login` or to prod for the machine's identity"
    )


def _settings() -> dict[str, str]:
    """The connection string's settings, or else the variables'. None of them is empty."""
    connection = os.environ.get("AZURE_STORAGE_CONNECTION_STRING")
    if connection:
        return _parse(connection)
    settings: dict[str, str] = {}
    for name, variables in VARIABLES.items():
        for variable in variables:
            value = os.environ.get(variable, "").strip()
            if value:
                settings.setdefault(name, value)
    return settings


def _parse(connection: str) -> dict[str, str]:
    settings = {}
    for pair in connection.split(";"):
        name, _, value = pair.strip().partition("=")
        if value:
            settings[name.lower()] = value
    if "accountname" not in settings:  # as in one that holds a shared access signature
        url = urlsplit(settings.get("blobendpoint", ""))
        account = url.path.strip("/") or url.netloc.partition(".")[0]
        if not account:
            raise TanError("AZURE_STORAGE_CONNECTION_STRING needs AccountName or BlobEndpoint")
        settings["accountname"] = account
    return settings
