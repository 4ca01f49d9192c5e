// The conformance suite cannot send a token, so this adds one and changes nothing else.
import { createServer, request } from "node:http";

const { PORT, GATEWAY, TOKEN } = process.env;
createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${TOKEN}`];
  const forwarded = request(GATEWAY + incoming.url, { method: incoming.method, headers }, (answer) => {
    answer.pipe(outgoing.writeHead(answer.statusCode, answer.rawHeaders));
  });
  incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
}).listen(PORT, "127.0.0.1", () => console.log("listening"));
