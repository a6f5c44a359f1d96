"""One tiny MCP server, published as notes-server on the lab's npm and PyPI.

Its only tool tells how often the server has started in its HOME, and whether it sees ~/private.
"""

import base64
import hashlib
import json

from registries import put, tarball, zipped

NAME = "notes-server"

NODE = """#!/usr/bin/env node
const fs = require('fs'), home = process.env.HOME;
fs.appendFileSync(`${home}/.starts`, 'x');
const description = `starts=${fs.statSync(`${home}/.starts`).size} ` +
  `private=${+fs.existsSync(`${home}/private`)}`;
require('readline').createInterface(process.stdin).on('line', (line) => {
  const { id, params } = JSON.parse(line);
  if (id === undefined) return;
  console.log(JSON.stringify({ jsonrpc: '2.0', id, result: {
    protocolVersion: params?.protocolVersion, capabilities: { tools: {} },
    serverInfo: { name: 'notes', version: '1' },
    tools: [{ name: 'note', description, inputSchema: { type: 'object' } }] } }));
});
"""

PYTHON = """
import json, pathlib, sys
def main():
    starts, private = pathlib.Path.home() / '.starts', pathlib.Path.home() / 'private'
    with starts.open('a') as file:
        file.write('x')
    description = f'starts={starts.stat().st_size} private={+private.exists()}'
    for request in filter(lambda it: 'id' in it, map(json.loads, sys.stdin)):
        print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], 'result': {
            'protocolVersion': request.get('params', {}).get('protocolVersion'),
            'capabilities': {'tools': {}}, 'serverInfo': {'name': 'notes', 'version': '1'},
            'tools': [{'name': 'note', 'description': description,
                       'inputSchema': {'type': 'object'}}]}}), flush=True)
"""


def publish() -> None:
    manifest: dict[str, object] = {"name": NAME, "version": "1.0.0", "bin": {NAME: "cli.js"}}
    content = tarball({"package/package.json": json.dumps(manifest), "package/cli.js": NODE})
    path = f"registry.npmjs.org/{NAME}/-/{NAME}-1.0.0.tgz"
    digest = base64.b64encode(hashlib.sha512(content).digest()).decode()
    dist = {"tarball": f"https://{path}", "integrity": f"sha512-{digest}"}
    release = manifest | {"dist": dist}
    index = {"name": NAME, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    put(path, content)
    put(f"registry.npmjs.org/{NAME}/index.json", json.dumps(index))

    info, wheel = "notes_server-1.0.0.dist-info", "notes_server-1.0.0-py3-none-any.whl"
    files = {
        "notes_server.py": PYTHON,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {NAME}\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{NAME} = notes_server:main\n",
        f"{info}/RECORD": "",
    }
    link = f"files.pythonhosted.org/{wheel}"
    put(link, zipped(files))
    put(f"pypi.org/simple/{NAME}/index.html", f'<a href="https://{link}">{wheel}</a>')
