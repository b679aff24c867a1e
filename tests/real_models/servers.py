"""Real Ollama and llama.cpp's real server on loopback, with one small model. Downloads are cached.

The model's own chat template has no tools, so each server gets one from this folder. After a result, both start
the reply with "Answer:", since a model this small would otherwise repeat its call.
"""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
from huggingface_hub import snapshot_download
from tenacity import retry, stop_after_delay, wait_fixed

from tests.programs import FOLDER, free_port

CACHE = FOLDER.parents[1] / "real-models"
WEIGHTS = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_IMPORTED = "smollm2-weights"
_MANIFEST = CACHE / f"models/manifests/registry.ollama.ai/library/{_IMPORTED}/latest"
_HERE = Path(__file__).parent


@contextmanager
def ollama(threads):
    """Yield the bot's variables for an Ollama that has its default settings."""
    with _ollama_server() as (url, run):
        modelfile = CACHE / "Modelfile"
        modelfile.write_text(
            f'FROM {_IMPORTED}\nTEMPLATE """{(_HERE / "ollama.tmpl").read_text()}"""\n'
            f"PARAMETER num_thread {threads}\n"
        )
        run("create", "smollm2", "-f", modelfile)
        yield {"LLM_MODEL": "ollama_chat/smollm2", "OLLAMA_API_BASE": url}


@contextmanager
def llama_cpp(threads):
    """Yield the bot's variables for a llama-server that reads the file which Ollama converted."""
    if not _MANIFEST.exists():
        with _ollama_server():
            pass
    layers = json.loads(_MANIFEST.read_text())["layers"]
    digest = next(layer["digest"] for layer in layers if layer["mediaType"].endswith(".model"))
    port = free_port()
    command = [
        _installed("llama.cpp") / "llama-server",
        *("--model", CACHE / "models/blobs" / digest.replace(":", "-")),
        *("--jinja", "--chat-template-file", _HERE / "llama_cpp.jinja"),
        *f"--host 127.0.0.1 --port {port} --threads {threads} --parallel 1".split(),
    ]
    url = f"http://127.0.0.1:{port}"
    with _serving(command, {}, f"{url}/health"):
        yield {"LLM_MODEL": "openai/smollm2", "OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": "not-needed"}
    # Some builds refuse such a request, and others only log it.
    assert "failed to parse grammar" not in (CACHE / "llama-server.log").read_text()


@contextmanager
def _ollama_server():
    """Yield its URL and a way to run its commands, once it has the weights."""
    program, host = _installed("ollama") / "ollama", f"127.0.0.1:{free_port()}"
    env = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": CACHE / "models", "HOME": CACHE}

    def run(*arguments):
        done = subprocess.run([program, *arguments], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]

    with _serving([program, "serve"], env, f"http://{host}/api/version"):
        if not _MANIFEST.exists():
            print(f"Downloading and converting {WEIGHTS}. This takes minutes, once.", flush=True)
            wanted = ["*.safetensors", "config.json", "generation_config.json", "*token*.json"]
            snapshot_download(WEIGHTS, local_dir=CACHE / "weights", allow_patterns=wanted)
            (CACHE / "Modelfile").write_text("FROM ./weights\n")
            run("create", _IMPORTED, "--quantize", "q8_0", "-f", CACHE / "Modelfile")
            shutil.rmtree(CACHE / "weights")
        yield f"http://{host}", run


def _installed(package):
    """Return the folder with the programs of conda-forge's CPU build."""
    prefix = CACHE / package
    if not (prefix / "bin").exists():
        if not shutil.which("micromamba"):
            raise SystemExit(f"micromamba is needed for {package}. Install it and run this again.")
        options = ["create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]
        subprocess.run(["micromamba", *options, prefix, f"{package}=*=cpu*"], check=True)
    [record] = (prefix / "conda-meta").glob(f"{package}-[0-9]*.json")
    print(f"Using {record.stem}", flush=True)
    return prefix / "bin"


@contextmanager
def _serving(command, env, health_url):
    with (
        (CACHE / f"{command[0].name}.log").open("w") as log,
        subprocess.Popen(command, env={"PATH": os.defpath} | env, stdout=log, stderr=log) as process,
    ):
        try:
            _wait_until_healthy(health_url)
            yield
        finally:
            process.terminate()


@retry(wait=wait_fixed(0.5), stop=stop_after_delay(180), reraise=True)
def _wait_until_healthy(url):
    httpx.get(url, trust_env=False).raise_for_status()
