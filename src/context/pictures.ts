import { messageOf } from "../base/errors.js";
import { formatBytes, oneLine } from "../base/text.js";
import type { Picture } from "../db/entries.js";
import type { Using } from "../run/context.js";

/* A picture is stored once, with the long outputs. Entries, and therefore checkpoints and logs, hold only its id. */

/** Providers scale a picture with a longer side down to about this size, or refuse the picture. */
const MAX_SIDE = 1568;
/** With the limit on pictures in a window, this keeps a request under the 20 MB that the strictest provider takes. */
const MAX_BYTES = 700 * 1024;
const MAX_PIXELS = 100_000_000;
const MAX_IN_ONE_RESULT = 8;

/** Stores a result's pictures in a form that every provider takes. `remarks` tell the model what became of each. */
export async function storePictures(run: Using<"transcript">, files: Buffer[]) {
  const pictures: Picture[] = [];
  const remarks: string[] = [];
  for (const file of files.slice(0, MAX_IN_ONE_RESULT)) {
    const fitted = await fitForModels(file).catch((error) => oneLine(messageOf(error), 200));
    if (typeof fitted === "string") {
      remarks.push(`[A picture of ${formatBytes(file.length)} is not shown: ${fitted}]`);
      continue;
    }
    const { bytes, original, ...picture } = fitted;
    const size = `${picture.width}×${picture.height}`;
    remarks.push(`[Picture: ${size}${size === original ? "" : `, scaled down from ${original}`}.]`);
    pictures.push({ ...picture, id: await run.transcript.saveOutput(bytes.toString("base64")) });
  }
  if (files.length > MAX_IN_ONE_RESULT) remarks.push(`[Only the first ${MAX_IN_ONE_RESULT} pictures are shown.]`);
  return { pictures, remarks };
}

async function fitForModels(file: Buffer) {
  const { default: sharp } = await import("sharp");
  const {
    width,
    height,
    format,
    pages = 1,
    orientation = 1,
  } = await sharp(file, { limitInputPixels: false }).metadata();
  const original = `${width}×${height}`;
  if (format === "svg") throw new Error("it is SVG, which must be drawn to a PNG first.");
  if (width * height > MAX_PIXELS)
    throw new Error(`it has ${original} pixels, and the limit is ${MAX_PIXELS / 1e6} million. Make a smaller one.`);

  const scaled = sharp(file).rotate().resize(MAX_SIDE, MAX_SIDE, { fit: "inside", withoutEnlargement: true });
  // Converting also proves that the file decodes. Finding that out from a provider would cost a call.
  let { data, info } = await scaled.clone().png().toBuffer({ resolveWithObject: true });
  const fitsAsItIs =
    Math.max(width, height) <= MAX_SIDE && file.length <= MAX_BYTES && pages === 1 && orientation === 1;
  if (fitsAsItIs && (format === "png" || format === "jpeg"))
    return { bytes: file, mime: `image/${format}`, width, height, original };
  for (let quality = 80; data.length > MAX_BYTES && quality > 0; quality -= 25) {
    const flat = scaled.clone().flatten({ background: "white" });
    ({ data, info } = await flat.jpeg({ quality }).toBuffer({ resolveWithObject: true }));
  }
  return { bytes: data, mime: `image/${info.format}`, width: info.width, height: info.height, original };
}
