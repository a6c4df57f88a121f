// Draws measurements as small line charts, side by side in one SVG.
const COLOURS = ["#0072b2", "#d55e00", "#009e73"];
const [WIDTH, HEIGHT, LEFT, TOP] = [220, 150, 50, 55];

/** @param series `{ name: [{ step, [measure]: value }] }`. The vertical axes are logarithmic. */
export function curves(series, measures) {
  const lines = Object.entries(series);
  const all = lines.flatMap(([, points]) => points);
  const last = Math.max(...all.map(({ step }) => step));
  const panels = measures.map((measure, column) => {
    const logs = all.map((point) => Math.log10(point[measure]));
    const [low, high] = [Math.floor(Math.min(...logs)), Math.floor(Math.max(...logs)) + 1];
    const y = (log) => (HEIGHT * (1 - (log - low) / (high - low))).toFixed(1);
    const grid = Array.from({ length: high - low + 1 }, (_, index) => low + index).map(
      (log) =>
        `<path d="M0 ${y(log)}h${WIDTH}" stroke="#ddd"/><text x="-5" y="${y(log)}" dy="4" text-anchor="end">${10 ** log}</text>`,
    );
    const paths = lines.map(([, points], index) => {
      const corners = points.map(
        (point) => `${((point.step / last) * WIDTH).toFixed(1)},${y(Math.log10(point[measure]))}`,
      );
      return `<polyline points="${corners.join(" ")}" fill="none" stroke="${COLOURS[index]}" stroke-width="2"/>`;
    });
    const labels = `<text y="-12" font-weight="bold">${measure}</text><text x="${WIDTH}" y="${HEIGHT + 16}" text-anchor="end">step ${last}</text>`;
    return `<g transform="translate(${LEFT + column * (WIDTH + LEFT + 10)} ${TOP})">${[labels, ...grid, ...paths].join("")}</g>`;
  });
  const legend = lines.map(
    ([name], index) =>
      `<text x="${LEFT + index * 110}" y="18" fill="${COLOURS[index]}" font-weight="bold">${name}</text>`,
  );
  const size = `${measures.length * (WIDTH + LEFT + 10) + 10} ${HEIGHT + TOP + 25}`;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${size}" font-family="sans-serif" font-size="12"><title>Cost of a step, with a scripted model</title><rect width="100%" height="100%" fill="#fff"/>${[...legend, ...panels].join("\n")}</svg>\n`;
}
