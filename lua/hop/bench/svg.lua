-- Draws a bar for each row of a report: its speed-up, or else its share of the copy's bandwidth.
local cases = require "hop.bench.cases"
local tables = require "hop.bench.tables"

local MARGIN, LINE, LETTER, BARS, NOTES = 16, 18, 7.3, 420, 210
local BLUE, RED, GREY = "#3b6fb6", "#c8402f", "#b4b9c2"
local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }

local function escape(text)
  local utf8 = rawget(_G, "utf8")
  text = utf8 and utf8.len(text) and text or text:gsub("[\128-\255]", "?")
  return (text:gsub("%c", " "):gsub("[&<>]", ENTITIES))
end

---The least of 1, 2 or 5 times a power of ten that cuts `most` into five parts or fewer.
local function tick_of(most)
  local power = 10 ^ math.floor(math.log(most / 5, 10))
  for _, multiple in ipairs({ 1, 2, 5 }) do
    if multiple * power * 5 >= most then
      return multiple * power
    end
  end
  return 10 * power
end

---@param result hop.Result
---@return { label: string, length: number?, note: string, colour: string }
local function bar_of(result, compared)
  local bar, timing = { label = cases.describe(result.case), note = result.status }, result.timing
  bar.colour = result.lost and RED or result.status == "verified" and BLUE or GREY
  if timing then
    bar.length = compared and tables.speedup(result) or not compared and timing.copy_share or nil
    local more = compared and bar.length and (", %.2fx"):format(bar.length)
      or not compared and timing.gbps and (", %s GB/s"):format(tables.figure(timing.gbps))
    bar.note = ("%s us%s"):format(tables.figure(timing.device_us), more or "")
      .. (result.lost and ", lost" or result.status == "unverified" and ", not verified" or "")
  end
  return bar
end

---@param report hop.Report
---@return string
return function(report)
  local compared, bars, most, letters = report.against ~= nil, {}, 1, 0
  for i, result in ipairs(report.results) do
    bars[i] = bar_of(result, compared)
    most, letters = math.max(most, bars[i].length or 0), math.max(letters, #bars[i].label)
  end
  local tick = tick_of(most)
  local ticks = math.ceil(most / tick - 1e-9)
  local left, scale = MARGIN + letters * LETTER + 8, BARS / (ticks * tick)
  local top = MARGIN + LINE * (#report.heading + 2.5)
  local bottom, width = top + LINE * #bars, left + BARS + NOTES

  local parts = {}
  local function text(x, y, anchor, words)
    local format = '<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>'
    parts[#parts + 1] = format:format(x, y, anchor, escape(words))
  end
  local function box(x, y, w, h, colour)
    local format = '<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>'
    parts[#parts + 1] = format:format(x, y, w, h, colour)
  end

  for i, line in ipairs(report.heading) do
    text(MARGIN, MARGIN + LINE * (i - 0.3), "start", line)
    width = math.max(width, 2 * MARGIN + #line * LETTER)
  end
  text(
    left + BARS / 2,
    top - 1.3 * LINE,
    "middle",
    compared and "Speed-up" or "Share of copy bandwidth"
  )
  for i = 0, ticks do
    box(left + i * tick * scale, top, 1, bottom - top, "#dfe2e7")
    local label = compared and ("%gx"):format(i * tick) or ("%g%%"):format(100 * i * tick)
    text(left + i * tick * scale, top - 5, "middle", label)
  end
  for i, bar in ipairs(bars) do
    local y = top + LINE * (i - 1)
    text(left - 8, y + 13, "end", bar.label)
    box(left, y + 3, (bar.length or 0) * scale, LINE - 6, bar.colour)
    text(left + BARS + 10, y + 13, "start", bar.note)
  end
  box(left + scale, top, 1, bottom - top, "#222222")

  local opening = '<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f"'
    .. ' font-family="monospace" font-size="12">\n'
    .. '<rect width="100%%" height="100%%" fill="white"/>\n'
  return opening:format(width, bottom + MARGIN) .. table.concat(parts, "\n") .. "\n</svg>\n"
end
