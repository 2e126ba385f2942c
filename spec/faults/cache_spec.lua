-- The disk cache under damage, crowds and a failing disk. Most of it is tried on the records that
-- tuning keeps, which need no compiler; spec/gpu/disk_cache_spec.lua has the real ones' binaries.
local Folder = require "spec.support.folder"
local host = require "spec.support.host"

local RECORDS = [[
  local kernels = require("hop.core").kernels
  local remember, recall = kernels.remember, kernels.recall
]]

describe("the disk cache", function()
  local failing_disk, folder = require "spec.faults.disk"(), nil

  before_each(function()
    folder = Folder.new()
  end)

  after_each(function()
    folder:remove()
  end)

  local function home()
    return ("export XDG_CACHE_HOME=%s;"):format(host.quote(folder.root))
  end

  local function run(code, prefix)
    local result = host.run_lua(RECORDS .. code, home() .. (prefix or ""))
    return result.stdout .. result.stderr, result.status
  end

  it("misses a record that is cut off or changed at any byte, and then replaces it", function()
    run "remember('a key', 7)"
    local path = folder:path("hop/" .. folder:run("ls hop"):match "%S+")
    local output = run(([[
      local path, misses = %q, 0
      local sound = io.open(path, "rb"):read "a"
      for i = 1, #sound do
        local changed = sound:sub(1, i - 1) .. string.char(sound:byte(i) ~ 1) .. sound:sub(i + 1)
        for _, damaged in ipairs { sound:sub(1, i - 1), sound:sub(i + 1), changed } do
          io.open(path, "wb"):write(damaged):close()
          misses = misses + (recall "a key" and 0 or 1)
          remember("a key", 7)
          assert(recall "a key" == 7)
        end
      end
      io.write(misses, " of ", 3 * #sound)
    ]]):format(path))
    assert.equal("63 of 63", output)
  end)

  it("gives 16 processes only whole records, while they write and evict", function()
    folder:run "mkdir hop && for i in $(seq 8); do truncate -s 20M hop/kernel-aged$i; done"
    folder:run "touch -d yesterday hop/*"
    local worker = folder:write("worker.lua", RECORDS .. [[
      for round = 1, 100 do
        local key = ("key %d"):format(round % 5):rep(1000)
        remember(key, round % 5 * 100 + ...)
        assert(recall(key) // 100 == round % 5)
      end
      io.write "+"
    ]])
    local crowd = "%s for i in $(seq 16); do %s %s $i & done; wait"
    local result = host.run(crowd:format(home(), host.hopsh, worker))
    assert.equal(("+"):rep(16), result.stdout .. result.stderr)
    assert.equal("5\n", folder:run "ls -A hop | grep -vc aged")
    assert.is_true(tonumber(folder:run "du -bs hop | cut -f1") < 128 << 20)
  end)

  for _, way in ipairs({ "full", "read-only", "kill" }) do
    it("keeps its old records, whichever step of a store meets: " .. way, function()
      local outcomes = ""
      for call = 1, 20 do
        run "remember('a key', 1)"
        local output, status = run("remember('a key', 2)", failing_disk(way, call))
        if way ~= "kill" then
          assert.same({ "", 0, "1\n" }, { output, status, folder:run "ls -A hop | wc -l" })
        end
        outcomes = outcomes .. run "io.write(recall 'a key')"
        if outcomes:find "2" then
          break
        end
      end
      assert.matches("^1111+2$", outcomes)
    end)
  end

  it("evicts what killed writers left, once it is over its size", function()
    folder:run "mkdir hop && truncate -s 129M hop/kernel-0123456789abcdef.99.0"
    folder:run "touch -d yesterday hop/*"
    assert.equal("1", (run "remember('a key', 1) io.write(recall 'a key')"))
    assert.equal("1\n", folder:run "ls -A hop | wc -l")
  end)

  it("does not get a process killed for passing its limit on files", function()
    assert.same(
      { "nil\n", 0 },
      { run("remember('a key', 1) print((recall 'a key'))", "ulimit -f 0;") }
    )
  end)

  it("is private, and trusts no link and no other user", function()
    run("remember('a key', 1)", "umask 0;")
    assert.equal("700\n600\n", folder:run "stat -c %a hop hop/*")
    folder:run 'entry=$(echo hop/*) && mv "$entry" aside && ln -s ../aside "$entry"'
    assert.equal("nil\n", (run "print((recall 'a key')) remember('a key', 2)"))
    if folder:run "id -u" == "0\n" then
      folder:run "chown nobody hop/*"
      assert.equal("nil\n", (run "print((recall 'a key'))"))
    end
  end)

  if not os.getenv "HOP_MOCK" then
    return
  end

  it("compiles a kernel again if the runtime refuses its binary", function()
    local function compilations(failure)
      local settings = "HOP_MOCK_LOG=%s HOP_MOCK_FAIL=%s"
      settings = settings:format(folder:write("log", ""), failure)
      assert.equal("1.0", (run("io.write(tostring(hop.ones({}):item()))", settings)))
      return select(2, folder:read("log"):gsub("hiprtcCompileProgram", ""))
    end
    assert.same({ 1, 0 }, { compilations "", compilations "" })
    assert.same(
      { 1, 1 },
      { compilations "hipModuleLoadData:1", compilations "hipModuleGetFunction:1" }
    )
  end)

  it("has a kernel tuned again after any change that could alter the choice", function()
    local output = run [[
      local trials = 0
      function hop.bench()
        trials = trials + 1
        return { device_us = 1 }
      end
      local function launch_of(blocks)
        return function(_, params) return blocks, params.THREADS end
      end
      for _, change in ipairs {
        {},
        {},
        { source = "y[0] = 2;" },
        { params = { THREADS = { 64, 32 } } },
        { launch = launch_of(2) },
        { launch = function() return 1, 32 end },
        { reference = function(y) return hop.ones(y.shape) end },
        { atol = 1 },
      } do
        local spec = { name = "timed", args = { "out y" }, source = "y[0] = 1;" }
        spec.params, spec.launch, trials = { THREADS = { 32, 64 } }, launch_of(1), 0
        for field, value in pairs(change) do spec[field] = value end
        hop.kernel(spec)(hop.empty {})
        io.write(trials)
      end
    ]]
    assert.equal("20222222", output)
  end)
end)
