// Starts the Go program. Each task has a worker of its own, so ending the worker cancels it and frees its memory.
"use strict";

const $ = selector => document.querySelector(selector);

// An element with these properties and children. A string becomes text, never markup.
function element(tag, properties, ...children) {
  const e = Object.assign(document.createElement(tag), properties);
  e.append(...children);
  return e;
}

const workerURL = URL.createObjectURL(new Blob([$("#worker").textContent], {type: "text/javascript"}));

const compiled = (async () => {
  const text = atob($("#program").textContent), packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
})();

// runTask gives the task's output as a Blob. An input has a file, the path under which Go sees it, and a box.
async function runTask(task, inputs, {require, allowErased, signal, onProgress} = {}) {
  const program = await compiled;
  signal?.throwIfAborted();
  const worker = new Worker(workerURL), size = inputs.reduce((sum, input) => sum + input.file.size, 0);
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    worker.onerror = event => reject(new Error(event.message ?? "the browser did not start the verifier"));
    worker.onmessage = ({data}) => {
      const lost = task !== "identify" && data.unreadable && inputs.find(input => input.path === data.unreadable);
      // A file that has gone says nothing about the package, so it must not lead to a verdict.
      if (lost) reject(new Error(`${lost.name} can no longer be read. If it was moved or changed, remove it here and choose it again.`));
      else if ("error" in data) reject(new Error(data.error));
      else if (data.output) resolve(data.output);
      else if (data.bytesRead) onProgress?.(Math.min(data.bytesRead / size, 1));
    };
    worker.postMessage({
      program,
      request: {task, require, allowErased, files: inputs.map(({path, box}) => ({path, box}))},
      files: new Map(inputs.map(({path, file}) => [path, file])),
    });
  }).finally(() => worker.terminate());
}

// ask is runTask for a task that answers in JSON.
const ask = async (...args) => JSON.parse(await (await runTask(...args)).text());
