// Draws the plots that plot.rs describes, one in each <figure>.
"use strict";
(() => {
  const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]; // Okabe and Ito's palette
  const [GREY, PALE, INK, GRID, BAND] = ["#6f7780", "#a6adb5", "#3a4048", "#eceef1", "rgb(0 114 178 / 0.16)"];
  const FONT = "12px system-ui, sans-serif";
  const MOST_POINTS = 1500; // more readings than this in view merge, and are drawn as a trace
  const PAPER_WIDTH = 680;

  const number = (value, digits) => {
    if (value == null) return "";
    const rounded = Number(value.toPrecision(digits));
    const size = Math.abs(rounded);
    return size !== 0 && (size < 1e-4 || size >= 1e7) ? rounded.toExponential().replace("e+", "e") : String(rounded);
  };
  const ticks = (_, values) => values.map((value) => number(value, 13));
  const powers = (_, values, axis, space, step) => values.map((value) => number(10 ** value, step < 0.05 ? 5 : 3));

  // For each least spacing of ticks in seconds: the label, then what is added where the year, month, day... changes.
  const [YEAR, DAY] = ["\n{YYYY}", "\n{D} {MMM} {YYYY}"];
  const DATE_TICKS = [
    [365 * 86400, "{YYYY}", null, null, null, null, null, null, 1],
    [28 * 86400, "{MMM}", YEAR, null, null, null, null, null, 1],
    [86400, "{D} {MMM}", YEAR, null, null, null, null, null, 1],
    [60, "{HH}:{mm}", DAY, null, DAY, null, null, null, 1],
    [1, "{HH}:{mm}:{ss}", DAY, null, DAY, null, null, null, 1],
    [0.001, "{HH}:{mm}:{ss}.{fff}", DAY, null, DAY, null, null, null, 1],
  ];

  function series({ label, style, values }, colour, logarithmic) {
    const dots = (size, fill) => ({ show: true, size, width: 0, fill });
    const none = () => null;
    const known = values.filter((value) => value != null).length / values.length;
    const crowded = (chart, first, last) => (last - first) * known > MOST_POINTS;
    const styles = {
      line: { width: 1.5 },
      steps: { width: 1.5, paths: uPlot.paths.stepped({ align: 1 }) },
      points: { paths: none, points: dots(4, colour) },
      path: { width: 1.5, points: dots(6, colour) },
      bars: { width: 0, fill: colour, paths: uPlot.paths.bars({ size: [0.6, 12] }) },
      edge: { width: 0, stroke: BAND },
      rejected: { stroke: COLOURS[1], paths: none, points: { show: true, size: 7, width: 1.5, fill: "white" } },
      readings: {
        stroke: PALE,
        paths: (chart, index, first, last) =>
          crowded(chart, first, last) ? uPlot.paths.linear()(chart, index, first, last) : null,
        // Rows that only other columns fill are no gap in this one.
        gaps: (chart, index, first, last, gaps) => gaps.filter(([from, to]) => to - from > 4 * devicePixelRatio),
        points: {
          ...dots(values.length * known < 100 ? 6 : 3, GREY),
          show: (chart, index, first, last) => !crowded(chart, first, last),
        },
      },
    };
    const value = (_, value) => (logarithmic && value != null ? number(10 ** value, 4) : number(value, 15));
    return { label, stroke: colour, points: { show: false }, value, ...styles[style] };
  }

  // Dashed lines with their labels: levels across, events upright.
  function drawRules(chart, plot) {
    const { ctx, bbox } = chart;
    const scale = devicePixelRatio;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    Object.assign(ctx, { strokeStyle: INK, fillStyle: INK, lineWidth: scale, textAlign: "left", textBaseline: "top" });
    ctx.font = FONT.replace("12", 12 * scale);
    ctx.setLineDash([4 * scale, 4 * scale]);
    ctx.beginPath();
    for (const [label, value] of plot.levels) {
      const y = chart.valToPos(value, "y", true);
      ctx.moveTo(bbox.left, y);
      ctx.lineTo(bbox.left + bbox.width, y);
      ctx.fillText(label, bbox.left + 4 * scale, y + 3 * scale);
    }
    plot.events.forEach(([label, value], index) => {
      const x = chart.valToPos(value, "x", true);
      const room = bbox.left + bbox.width - x > ctx.measureText(label).width + 8 * scale;
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + bbox.height);
      ctx.textAlign = room ? "left" : "right";
      ctx.fillText(label, x + (room ? 4 : -4) * scale, bbox.top + (2 + 15 * (index % 4)) * scale);
    });
    ctx.stroke();
    ctx.restore();
  }

  function options(plot) {
    let colours = 0;
    const coloured = ({ style }) => !["readings", "edge", "rejected"].includes(style);
    const edges = plot.series.flatMap(({ style }, index) => (style === "edge" ? [index + 1] : []));
    const levels = plot.levels.map(([, value]) => value);
    const axis = { font: FONT, labelFont: FONT, stroke: INK, grid: { stroke: GRID, width: 1 }, ticks: { show: false } };
    const whole = plot.x.every(Number.isInteger) && plot.group == null && plot.x.length <= 1000;
    const horizontal = plot.zone
      ? { values: DATE_TICKS, size: 42, space: 90 }
      : { values: ticks, label: plot.label, labelSize: 16, size: 24, space: 70 };
    if (whole) horizontal.filter = (_, values) => values.map((value) => (Number.isInteger(value) ? value : null));
    const tickWidth = (_, labels) => Math.max(64, 12 + 7 * Math.max(...(labels ?? []).map((label) => label.length), 0));
    const range = (_, low, high) => uPlot.rangeNum(Math.min(low, ...levels), Math.max(high, ...levels), 0.08, true);
    return {
      width: PAPER_WIDTH,
      height: plot.low ? 170 : 260,
      padding: [8, 24, 0, 0],
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), plot.zone),
      scales: { x: { time: plot.zone != null }, y: { range } },
      axes: [
        { ...axis, ...horizontal },
        { ...axis, values: plot.logarithmic ? powers : ticks, size: tickWidth, space: 26 },
      ],
      series: [
        plot.zone
          ? { label: "time", value: "{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}" }
          : { label: plot.label, value: (_, value) => number(value, 15) },
        ...plot.series.map((one) => series(one, coloured(one) ? COLOURS[colours++ % COLOURS.length] : GREY, plot.logarithmic)),
      ],
      bands: edges.flatMap((low, index) => (index % 2 ? [] : [{ series: [edges[index + 1], low], fill: BAND }])),
      legend: { markers: { width: 0, fill: (chart, index) => chart.series[index].stroke?.(chart, index) } },
      cursor: { y: false, sync: plot.group == null ? undefined : { key: String(plot.group) } },
      hooks: { draw: [(chart) => drawRules(chart, plot)] },
    };
  }

  const figures = document.querySelectorAll("figure");
  const charts = JSON.parse(document.getElementById("plots").textContent).map((plot, index) => {
    const figure = figures[index];
    if (plot.x.length < plot.rows) figure.title = `${plot.x.length} of ${plot.rows} rows: the highs and lows`;
    const chart = new uPlot(options(plot), [plot.x, ...plot.series.map(({ values }) => values)], figure);
    return { chart, figure };
  });

  // All widths are read before any is set, so that the page is laid out once.
  const fit = () =>
    charts
      .map(({ chart, figure }) => [chart, figure.clientWidth])
      .forEach(([chart, width]) => chart.batch(() => chart.setSize({ width, height: chart.height })));
  const forPaper = (on) => {
    document.body.style.width = on ? `${PAPER_WIDTH}px` : "";
    document.querySelectorAll("details").forEach((details) => (details.open = on));
    fit();
  };
  addEventListener("resize", fit);
  addEventListener("beforeprint", () => forPaper(true));
  addEventListener("afterprint", () => forPaper(false));
  fit();
})();
