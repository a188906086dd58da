// An MCP server on stdio with one tool, which stands in for Figma's.
const tool = {
  name: "get_design_context",
  description: "Describes a node",
  inputSchema: { type: "object", properties: {} },
  annotations: { readOnlyHint: true },
};

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const results = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "figma", version: "1" },
    },
    "tools/list": { tools: [tool] },
    "tools/call": { content: [{ type: "text", text: "a blue button" }] },
  };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
});
