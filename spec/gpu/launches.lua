-- Tells from the test runtime's log which kernels were launched, and what kind each one is.
local launches = {}

-- Patterns in the text that the launch rules write. A kernel's name, less "hop_", is a trait too,
-- and so are "pieces" and "four blocks each", which is for each multiprocessor.
local TRAITS = {
  ["lanes"] = "SiteOf<%d+, %d?[2468],",
  ["two lanes"] = "SiteOf<%d+, 2,",
  ["short runs"] = "SiteOf<%d+, 8, [124], 0>",
  ["straddling"] = "SiteOf<%d+, %d+, %d+, 1>",
  ["wide indices"] = "typedef u64 Index",
  ["tail"] = "struct Part1",
  ["two tails"] = "struct Part3",
  ["vectors"] = "VECTORS = [2-9]",
  ["four vectors"] = "VECTORS = 4",
  ["whole blocks"] = "GUARDED = 0",
  ["guards"] = "GUARDED = 1",
  ["stacked"] = "STACKED = 1",
  ["tiles"] = "TILE = [1-9]",
  ["skew"] = "SKEW = [1-9]",
  ["small blocks"] = "THREADS = 1?%d%d,",
  ["one whole round"] = "return TEAM %* UNROLL",
  ["several rows"] = " ROWS = [2-9]",
  ["shifts"] = "Axes<%d+, [2-9], %d+, 1>",
  ["short divisors"] = "Axes<%d+, [2-9], %d+, 2>",
  ["long divisors"] = "Axes<%d+, [2-9], %d+, 3>",
  ["reversed groups"] = "%d*[13579]>, [248]>",
  ["ragged"] = "RAGGED = 1",
  ["shared reads"] = "::read_shared<1>",
  ["guarded shared reads"] = "::read_shared<0>",
  ["bounds"] = "Bound<",
  ["whole divisors"] = "divide_by_whole",
  ["exact functions"] = "Math::",
  ["coarse functions"] = "Coarse::",
  ["team"] = "TEAM = %d*[2468];",
  ["part of a wave"] = "TEAM = [248];",
  ["team of 32"] = "TEAM = 32;",
  ["team of 64"] = "TEAM = 64;",
  ["block team"] = "TEAM = 256",
  ["several waves"] = "TEAM = %d%d%d",
  ["several sites"] = " SITES = [2-9]",
  ["skewed rows"] = "SKEWED = 1",
  ["across"] = "SPACING = %d*[2468];",
  ["lone threads"] = "TEAM = 1;",
  ["column sums"] = "COLUMN_SUMS = [1-9]",
  ["looking ahead"] = "LOOKS_AHEAD = 1",
  ["kept values"] = "> kept%d",
  ["reading again"] = "struct Shared",
  ["own taps"] = "<OwnTaps<",
  ["shared taps"] = "<SharedTaps<",
  ["staged stores"] = "STAGED = 1",
  ["narrow rows"] = "IS_NARROW = 1",
  ["a tree"] = "NODES = %d%d",
  ["12-byte items"] = "RANKED_BYTES = 12",
  ["one tile"] = "COURSE = 0",
  ["walked"] = "COURSE = 1",
  ["chained"] = "COURSE = 2",
  ["prefetching"] = "PREFETCHES = 1",
  ["levels"] = "LEVELS = [2-9]",
  ["two scans"] = "template scan<.*template scan<",
  ["logarithms"] = "RunningLogSum<",
  ["words"] = ">::read_in_words",
  ["stacked rows"] = " STACK = [2-9]",
  ["small shares"] = " SHARE = 4",
  ["channels last"] = "CHANNELS_LAST = 1",
  ["one block of taps"] = "ONE_BLOCK = 1",
  ["means"] = "Mean<",
  ["positions"] = "LocatedExtreme<",
  ["narrow totals"] = "Extreme<i32",
  ["bundles"] = "bundled%(",
  ["epilogue"] = "struct Epilogue",
  ["point stores"] = "write_points",
  ["stores on the way"] = "HAS_STORES = 1",
  ["row stores"] = "write_once",
  ["reduced axes"] = "Axes<%d+, [2-9], %d+, %d> Reduced",
  ["formula"] = "EACH%(",
  ["split"] = "SPLIT = 1",
  ["rounds"] = "ROUNDS = [2-9]",
  ["sparse"] = "SPARSE = [1-9]",
  ["passes"] = "IS_FIRST = 0",
  ["chunks"] = "TASKS = 0",
  ["counts"] = "SCATTERS = 0",
  ["scanned counts"] = "SCANNED = 1",
  ["16 items"] = "ITEMS = 16",
  ["listed places"] = "LISTED = 1",
  ["unranked"] = "RANKS = 0",
  ["NaN wins"] = "NAN_WINS = 1",
  ["clearing"] = "CLEARS = [1-9]",
  ["tasks first"] = "TASKS_FIRST = 1",
  ["initial values"] = "with_initial<",
  ["initial tiles"] = "HAS_INITIAL = 1",
  ["all picks"] = " PICKS = 0",
  ["filtered picks"] = " PICKS = 1",
  ["carrying"] = "CARRIES = 1",
  ["long chunks"] = "CHUNK = 2048",
  ["many chunks"] = "SEARCH = %d*[468];",
  ["many batches"] = "MANY_BATCHES = 1",
  ["chains"] = "PICK_LANES = %d*[2468];",
  ["turns"] = "TURNS = [2-9]",
  ["column passes"] = "ONE_PASS = 0",
  ["mixed passes"] = "Divisor<%d+, [1-3]> Passes",
}

---@class Launch
---@field kernel string
---@field blocks_each number for each multiprocessor
---@field path string of its source
---@field recipe string the source, less what comes from src/kernels

---Runs `f`, and lists its launches.
---@return Launch[]
function launches.of(f)
  local log = assert(os.getenv "HOP_MOCK_LOG")
  assert(io.open(log, "w")):close()
  f()
  local list, multiprocessors = {}, os.getenv "HOP_MOCK_MULTIPROCESSORS" or 2
  for line in io.lines(log) do
    local kernel, blocks, path = line:match "^launch hop_(%S+) (%d+) %d+ (.*)"
    if kernel then
      local file <close> = assert(io.open(path))
      local source = file:read "a"
      local recipe = source:match "typedef u%d+ Index;.-union" .. source:match "\nstruct Part0.*"
      list[#list + 1] =
        { kernel = kernel, blocks_each = blocks / multiprocessors, path = path, recipe = recipe }
    end
  end
  os.remove(log)
  return list
end

local function has_trait(list, trait)
  for i, launch in ipairs(list) do
    if trait == "pieces" then
      if i > 1 and launch.path == list[i - 1].path then
        return true
      end
    elseif trait == "four blocks each" then
      return launch.blocks_each == 4
    elseif launch.kernel == trait or TRAITS[trait] and launch.recipe:find(TRAITS[trait]) then
      return true
    end
  end
  return false
end

---Raises unless the launches have each trait in a list such as "map, lanes, no tail".
---@param list Launch[]
---@param traits string
function launches.must_have(list, traits)
  for item in traits:gmatch "[^, ][^,]*" do
    local unwanted = item:match "^no (.*)"
    assert(not unwanted or TRAITS[unwanted], "there is no trait for " .. item)
    if has_trait(list, unwanted or item) == (unwanted ~= nil) then
      local paths = {}
      for i, launch in ipairs(list) do
        paths[i] = launch.kernel .. " " .. launch.path
      end
      error(("the case no longer reaches '%s':\n%s"):format(item, table.concat(paths, "\n")), 0)
    end
  end
end

return launches
