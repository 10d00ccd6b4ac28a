"""Emulators of Azure Blob Storage and Google Cloud Storage on loopback, and a proxy for them."""

import base64
import importlib.util
import shutil
import sys
import tempfile
from contextlib import contextmanager

import httpx

from tests.servers import PASSWORD, PATIENCE, ServerMissingError, free_port, running, web_server

ACCOUNT = "tan"
ACCOUNT_KEY = base64.b64encode(PASSWORD.encode()).decode()
CLOUD_VARIABLES = ("AZURE_", "GOOGLE_", "CLOUDSDK_", "CLOUD_STORAGE_", "STORAGE_", "NO_GCE_CHECK")


def is_installed(module):
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


@contextmanager
def azure_server():
    """Gives the URL of Azurite, whose one account is ACCOUNT."""
    program = shutil.which("azurite-blob")
    if not program or not is_installed("azure.storage.blob"):
        raise ServerMissingError("needs the extra azure, and Azurite: npm install -g azurite")
    port = free_port()
    command = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--disableTelemetry"]
    command += ["--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
    node_folder = shutil.which("node").rpartition("/")[0]
    environment = {"PATH": node_folder, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"}
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as folder,
        running(command, url, env=environment, cwd=folder),
    ):
        yield url


def azure_environment(url, credential=f"AccountKey={ACCOUNT_KEY}"):
    """What points clients at the emulator, and at nothing else."""
    connection = f"AccountName={ACCOUNT};{credential};BlobEndpoint={url}/{ACCOUNT}"
    return {"AZURE_STORAGE_CONNECTION_STRING": connection}


# The emulator ignores `ifGenerationMatch=0` and fails on an empty object, unlike Google.
MENDED_GCS_EMULATOR = """
from http import HTTPStatus
from gcp_storage_emulator.__main__ import main
from gcp_storage_emulator.handlers import objects
import sys

def upload(request, response, storage, original=objects._media_upload):
    request._data = request.data or b""
    bucket, name = request.params["bucket_name"], request.query["name"][0]
    is_taken = any(each["name"] == name for each in storage.get_file_list(bucket, name)[0])
    if is_taken and request.query.get("ifGenerationMatch") == ["0"]:
        response.status = HTTPStatus.PRECONDITION_FAILED
    else:
        original(request, response, storage)

objects._media_upload = upload
main(sys.argv[1:])
"""


@contextmanager
def gcs_server():
    """Gives the URL of gcp-storage-emulator."""
    if not is_installed("gcp_storage_emulator"):
        raise ServerMissingError("gcp-storage-emulator is not installed")
    port = free_port()
    command = [sys.executable, "-c", MENDED_GCS_EMULATOR, "start", "--quiet"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--no-store-on-disk"]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder, running(command, url, cwd=folder):
        yield url


def gcs_environment(url):
    """What points clients at the emulator, and at nothing else."""
    return {"STORAGE_EMULATOR_HOST": url, "GOOGLE_OAUTH_ACCESS_TOKEN": PASSWORD}


@contextmanager
def proxy(server, is_denied):
    """Stands before an emulator, as a policy would. Gives its URL and the list of requests.

    Open no Google file through it: Arrow would wait for this process while it holds the GIL.
    """
    requests = []

    def answer(request):
        requests.append(request)
        if is_denied(request):
            return 403, {}, b""
        sent = {name: value for name, value in request.headers.items() if name != "expect"}
        reply = client.request(request.method, request.path, headers=sent, content=request.body)
        dropped = ("connection", "transfer-encoding")
        headers = {name: value for name, value in reply.headers.items() if name not in dropped}
        return reply.status_code, headers, reply.content

    with (
        httpx.Client(base_url=server, trust_env=False, timeout=PATIENCE) as client,
        web_server(answer) as url,
    ):
        yield url, requests
