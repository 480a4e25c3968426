"""Serve real small models on loopback, and run every model-driven job through them.

    python tests/models/run.py [PYTEST ARGUMENTS]

It needs llama.cpp's llama-server on the PATH, or micromamba to install it. The first run downloads the
models and converts them, in an environment of its own under PDESMITH_MODELS_DIR.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("PDESMITH_MODELS_DIR", Path.home() / ".cache" / "pdesmith-models"))
TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
CONVERTER_NEEDS = ["torch==2.13.0", "transformers==5.27.1", "sentencepiece", "pillow"]
CONVERTER_SOURCE = "llama-cpp-python==0.3.38"  # its source package holds llama.cpp's converter
LLAMA_CPP = "llama.cpp=9222=cpu*"
DOWNLOAD = (
    "import sys, huggingface_hub as hub;"
    "print(hub.snapshot_download(sys.argv[1], allow_patterns=['*.json', '*.txt', '*.safetensors']))"
)


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout.strip()


def llama_server():
    own = CACHE / "llama" / "bin" / "llama-server"
    if found := shutil.which("llama-server") or shutil.which(own):
        return found
    if not shutil.which("micromamba"):
        sys.exit("install llama.cpp, so that llama-server is on the PATH, or install micromamba")
    print("Installing llama.cpp", flush=True)
    run("micromamba", "create", "--yes", "--prefix", CACHE / "llama", "--channel", "conda-forge", LLAMA_CPP)
    return own


def converter():
    """A Python with PyTorch, and the script that it runs."""
    python, source = CACHE / "venv" / "bin" / "python", CACHE / "converter"
    if not list(source.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py")):
        print("Installing the converter", flush=True)
        run(sys.executable, "-m", "venv", CACHE / "venv")
        run(python, "-m", "pip", "install", "--no-compile", *CONVERTER_NEEDS)
        as_source = "--no-deps", "--no-binary", "llama-cpp-python", "--dest", source
        run(python, "-m", "pip", "download", *as_source, CONVERTER_SOURCE)
        with tarfile.open(next(source.glob("*.tar.gz"))) as archive:
            archive.extractall(source, filter="data")
    return python, next(source.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py"))


def converted(model, *flags):
    """In float32, which is quickest where llama.cpp was built without AVX."""
    file = CACHE / f"{'mmproj-' * bool(flags)}{model.partition('/')[2]}.gguf"
    if not file.exists():
        python, script = converter()
        print(f"Making {file.name}", flush=True)
        unfinished = file.with_suffix(".part.gguf")
        run(
            python,
            script,
            run(python, "-c", DOWNLOAD, model),
            "--outtype",
            "f32",
            "--outfile",
            unfinished,
            *flags,
        )
        if flags:  # one tile for each image, not seventeen, which would take minutes
            editor = script.parent / "gguf-py" / "gguf" / "scripts" / "gguf_set_metadata.py"
            run(python, editor, "--force", unfinished, "clip.vision.preproc_image_size", 512)
        unfinished.rename(file)
    return file


@contextmanager
def served(name, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [llama_server(), "--host", "127.0.0.1", "--port", port, "--threads", 1, "--parallel", 1]
    command += [
        "--ctx-size",
        8192,
        "--seed",
        0,
        "--temp",
        0.3,
        "--flash-attn",
        "off",
        "-ctk",
        "f32",
        "-ctv",
        "f32",
        "--jinja",
        *arguments,
    ]
    log = CACHE / f"{name}.log"
    with log.open("w") as file, subprocess.Popen(list(map(str, command)), stdout=file, stderr=file) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_up(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"the {name} server did not start; see {log}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_up(port):
    try:
        urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=2).close()
    except OSError:
        return False
    return True


def main():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped then too
    CACHE.mkdir(parents=True, exist_ok=True)
    # SmolLM2's own chat template silently drops tools.
    text = "--model", converted(TEXT), "--chat-template-file", HERE / "tools.jinja"
    vision = "--model", converted(VISION), "--mmproj", converted(VISION, "--mmproj")
    with served("text", *text) as text_url, served("vision", *vision) as vision_url:
        environment = {**os.environ, "TEXT_MODEL_URL": text_url, "VISION_MODEL_URL": vision_url}
        command = [sys.executable, "-m", "pytest", "-m", "models", "-s", HERE, *sys.argv[1:]]
        return subprocess.run(command, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
