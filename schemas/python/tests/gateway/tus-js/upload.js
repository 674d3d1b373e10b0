// Sends FILE with tus-js-client, and prints the upload's address. The token is in FEDSTREAM_TOKEN.
import { readFileSync } from "node:fs";
import { Upload } from "tus-js-client";

const [url, file, task, round, weight] = process.argv.slice(2);

const upload = new Upload(readFileSync(file), {
	endpoint: `${url}/v1/uploads`,
	headers: { Authorization: `Bearer ${process.env.FEDSTREAM_TOKEN}` },
	metadata: { task, round, weight },
	chunkSize: 1 << 20,
	onSuccess: () => console.log(upload.url),
	onError: (error) => {
		throw error;
	},
});
upload.start();
