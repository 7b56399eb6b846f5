// Undoes embedding.py.

function inflated(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

const packedIn = (holder) => inflated(holder.querySelector(":scope > script").textContent).json();
const shipped = (name) => inflated(document.getElementById(name).textContent).text();

function element(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

async function runLibrary(name, type) {
  const code = await shipped(name);
  await new Promise((done) => {
    addEventListener(name, done);
    document.head.append(element("script", `${code}\n;dispatchEvent(new Event("${name}"));`, { type }));
  });
}

function save(name, address) {
  element("a", "", { download: name, href: address }).click();
}
