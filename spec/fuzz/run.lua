-- Feeds changed inputs to each parser, prints those at which it is at fault, and then exits with 1.
--
--   hopsh spec/fuzz/run.lua 1800s [SEED]    for that many seconds of CPU time
--   hopsh spec/fuzz/run.lua 1000 [SEED]     that many inputs for each
--
-- After a crash, the file that it names at the start holds the input. It is far quicker with
-- TMPDIR=/dev/shm, since a save waits for the disk. `make sanitized` builds a hopsh to run it with.
local Folder = require "spec.support.folder"
local hop = require "hop"
local mutate = require "spec.fuzz.mutate"
local oracle = require "spec.fuzz.oracle"
local parsers = require "spec.fuzz.parsers"
local quote = require("hop.files.header").quote

local amount, seed = ...
local seconds, count = tonumber((amount or ""):match "^(%d+)s$"), tonumber(amount)
seed = tonumber(seed or 0)
assert((seconds or count) and seed, "usage: spec/fuzz/run.lua SECONDSs|COUNT [SEED]")
hop.set_device "cpu"
hop.set_threads(1)

local folder, seen, faults = Folder.new(), {}, 0
io.stdout:setvbuf "line"
print("Each input is kept in " .. folder:path "input")

---Whether the outcome is new, but for its numbers and what it quotes.
local function is_new(parser, outcome)
  local kind = outcome:sub(1, 300):gsub("[\"'].*[\"']", ""):gsub("%b[]", ""):gsub("%A", "")
  kind = parser.name .. kind
  local was_seen = seen[kind]
  seen[kind] = true
  return not was_seen
end

---Some inputs that are accepted join the seeds. One that is refused in a new way is kept too.
local function try(parser)
  parser.tried = parser.tried + 1
  math.randomseed(seed * 2 ^ 32 + parser.tried) -- a benchmark's case sets the seed too
  local text = mutate(math.random(4) == 1 and parser.refused or parser.seeds, parser.words)
  local is_lucky = math.random(20) == 1 and #parser.seeds < 2000
  os.remove(folder:path "input") -- some file systems flush a file that is overwritten
  folder:write("input", text)
  local fault, message = oracle.judge(parser.parse, text, folder)
  if fault then
    faults = faults + 1
    if is_new(parser, fault) then
      print(("%s: %s, on the %d bytes %s"):format(parser.name, fault, #text, quote(text)))
    end
  elseif #text < 1000 and (message and is_new(parser, message) or not message and is_lucky) then
    table.insert(message and parser.refused or parser.seeds, text)
  end
  parser.accepted = parser.accepted + ((fault or message) and 0 or 1)
end

local function report()
  for _, parser in ipairs(parsers) do
    print(("%-12s %9d tried, %8d accepted"):format(parser.name, parser.tried, parser.accepted))
  end
  print(("%d faults in %.0f s of CPU time"):format(faults, os.clock()))
end

for _, parser in ipairs(parsers) do
  parser.tried, parser.accepted, parser.seconds = 0, 0, 0
  parser.refused = { "" }
end
local reported = os.clock()
repeat
  -- The next is the one that has had the least: of time, or of inputs.
  local share, parser = seconds and "seconds" or "tried", parsers[1]
  for _, other in ipairs(parsers) do
    parser = other[share] < parser[share] and other or parser
  end
  local start = os.clock()
  try(parser)
  parser.seconds = parser.seconds + os.clock() - start
  if start > reported + 60 then
    reported = start
    report()
  end
until seconds and os.clock() >= seconds or parsers[#parsers].tried == count

report()
folder:remove()
os.exit(faults == 0, true)
