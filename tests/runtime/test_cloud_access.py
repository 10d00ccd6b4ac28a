"""What URLs and variables mean. Arrow's clients are replaced, so no search for credentials runs."""

import json
import os
import pickle
import sqlite3
from contextlib import closing

import pytest
from pyarrow import fs

from tan_core.errors import TanError
from tan_pipelines.runtime import azure, gcs
from tan_pipelines.runtime.location import Location
from tests.cloud_servers import CLOUD_VARIABLES, is_installed
from tests.servers import PASSWORD, web_server
from tests.sources.lakes import iceberg_table
from tests.support import churn, missing, refused

AZURE = "abfss://box@acme.dfs.core.windows.net/a b"
PRINCIPAL = {"AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "c", "AZURE_CLIENT_SECRET": "s"}


@pytest.fixture(autouse=True)
def given_to_arrow(monkeypatch, tmp_path):
    """Gives the keywords with which a URL's file system is made, under some variables."""
    for name in list(os.environ):
        if name.startswith(CLOUD_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    monkeypatch.setattr(fs, "AzureFileSystem", lambda account, **keywords: keywords)
    monkeypatch.setattr(fs, "GcsFileSystem", lambda **keywords: keywords)
    for module in (azure, gcs):  # without their caches
        monkeypatch.setattr(module, "_filesystem", module._filesystem.__wrapped__)

    def keywords(url, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Location.of(url).filesystem.copy()

    return keywords


@pytest.mark.parametrize(
    "written",
    ["az://box/a b/", "abfs://box/a b", "ABFS://box@acme/a b", AZURE.replace(".dfs.", ".blob.")],
)
def test_each_form_of_an_azure_url_is_one_place(written, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "acme")
    location = Location.of(written)
    assert location.identity == AZURE and location == Location.of(AZURE)
    assert pickle.loads(pickle.dumps(location)) == location
    assert location.parent.is_top() and location.parent.contains(location)
    assert not Location.of("az://box@other").contains(location)


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("gs://box/a", "GOOGLE_APPLICATION_CREDENTIALS"),
        (AZURE, "AZURE_STORAGE_SAS_TOKEN"),
        ("az://box/a", "AZURE_STORAGE_ACCOUNT_NAME"),
        (f"{AZURE}?sv=1&sig={PASSWORD}", "must hold no credentials"),
        (f"gs://box/a?X-Goog-Signature={PASSWORD}", "must hold no credentials"),
        (f"abfs://:{PASSWORD}/x@acme.blob.core.windows.net/box", "in the environment"),
        (f"gs://{PASSWORD}@box/a", "in the environment"),
        (f"s3://key:{PASSWORD}@box/a", "in the environment"),
        (f"s3://key:{PASSWORD}/x@box/a", "in the environment"),
        (f"https://acme.blob.core.windows.net/box?sig={PASSWORD}", "gs://, gcs://, az://, abfs://"),
    ],
)
def test_a_refusal_names_the_remedy_and_no_secret(url, remedy, tmp_path):
    message = refused("train", url, "--target", "y", "--model", tmp_path / "m")
    assert remedy in message and PASSWORD not in message


@pytest.mark.parametrize(
    ("variables", "credentials"),
    [
        ({"AZURE_STORAGE_KEY": "k"}, {"account_key": "k"}),
        ({"AZURE_STORAGE_SAS_TOKEN": "?sig=x", **PRINCIPAL}, {"sas_token": "?sig=x"}),
        (PRINCIPAL, {"tenant_id": "t", "client_id": "c", "client_secret": "s"}),
        ({"AZURE_TOKEN_CREDENTIALS": "prod"}, {}),
        (
            {
                "AZURE_STORAGE_CONNECTION_STRING": "SharedAccessSignature=sig=x;"
                "BlobEndpoint=https://acme.blob.core.windows.net/"
            },
            {"sas_token": "?sig=x"},
        ),
    ],
)
def test_arrow_is_given_the_azure_credentials(variables, credentials, given_to_arrow):
    assert given_to_arrow(AZURE, **variables) == credentials | {
        "blob_storage_authority": ".blob.core.windows.net",
        "dfs_storage_authority": ".dfs.core.windows.net",
        "blob_storage_scheme": "https",
        "dfs_storage_scheme": "https",
    }
    assert (Location.of(AZURE).store.delta_options() is None) == (not credentials)


@pytest.mark.parametrize(
    "variables",
    [
        {"AZURE_STORAGE_ACCOUNT_KEY": "", "AZURE_TOKEN_CREDENTIALS": " "},
        {"AZURE_STORAGE_SAS_TOKEN": "?"},
        {"AZURE_CLIENT_ID": "c"},  # alone, Arrow takes it for the machine's identity
        {"AZURE_STORAGE_CONNECTION_STRING": "AccountName=acme;AccountKey="},
        {"AZURE_STORAGE_CONNECTION_STRING": "AccountName=other;AccountKey=k"},
        {"AZURE_STORAGE_ACCOUNT": "other", "AZURE_STORAGE_SAS_TOKEN": "sig=x"},
    ],
)
def test_empty_or_foreign_azure_credentials_count_as_none(variables, given_to_arrow):
    with pytest.raises(TanError, match="acme needs credentials"):
        given_to_arrow(AZURE, **variables)


def test_another_azure_cloud_is_named_by_the_url(given_to_arrow):
    given = given_to_arrow("abfss://box@acme.dfs.core.usgovcloudapi.net", AZURE_STORAGE_KEY="k")
    assert given["blob_storage_authority"] == ".blob.core.usgovcloudapi.net"


def test_a_google_credentials_file_becomes_a_token(given_to_arrow, tmp_path):
    if not is_installed("google.auth"):
        missing("needs the extra gcs")
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    file = tmp_path / "application_default_credentials.json"
    with web_server(lambda request: (200, {}, b'{"access_token": "made"}')) as url:
        account = {"type": "service_account", "client_email": "a@b", "private_key": key.decode()}
        file.write_text(json.dumps(account | {"token_uri": url}))
        given = given_to_arrow("gs://box")
    assert given["access_token"] == "made" and not given["anonymous"]
    assert (given["scheme"], given["endpoint_override"]) == ("https", "storage.googleapis.com")

    emulated = given_to_arrow("gs://box", STORAGE_EMULATOR_HOST="127.0.0.1:1")
    assert emulated["anonymous"] and emulated["access_token"] is None
    with pytest.raises(TanError, match="must be the path of a file"):
        given_to_arrow("gs://box", STORAGE_EMULATOR_HOST="", GOOGLE_APPLICATION_CREDENTIALS="{}")


def test_the_google_machine_account_is_used_only_when_asked_for(given_to_arrow, monkeypatch):
    monkeypatch.setattr(gcs, "_token", lambda file, period: f"of {file or 'the machine'}")
    with pytest.raises(TanError, match="needs credentials"):
        given_to_arrow("gs://box", GOOGLE_OAUTH_ACCESS_TOKEN=" ", NO_GCE_CHECK="true")
    assert given_to_arrow("gs://box", NO_GCE_CHECK="false")["access_token"] == "of the machine"


def test_a_catalog_does_not_open_an_iceberg_table_on_google(monkeypatch, tmp_path):
    from pyiceberg.io.pyarrow import PyArrowFileIO

    iceberg_table(churn(50), tmp_path)
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE iceberg_tables SET metadata_location = 'gs://box/1.metadata.json'")
    monkeypatch.setattr(PyArrowFileIO, "new_input", lambda *_: pytest.fail("opened"))
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", f"sqlite:///{tmp_path}/catalog.db")
    message = refused("train", "iceberg://lake/sales.rows", "--target", "y", "--model", tmp_path)
    assert "belongs to an Iceberg table" in message
