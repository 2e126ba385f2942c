-- hopsh check spreads its ops over processes, which must change nothing but the time it takes.
local Folder = require "spec.support.folder"
local host = require "spec.support.host"

local PRELUDE = [[
  local function same(x) return x:clone() end
  local function define(name, forward)
    hop.op {
      name = name, inputs = { "x" }, samples = { { x = {} } }, domain = { 1, 2 },
      dtypes = { "float32", "float16" }, forward = forward or same, reference = same,
    }
  end
  local function exists(name) return os.rename(FOLDER .. name, FOLDER .. name) end
  local function touch(name) io.open(FOLDER .. name, "w"):close() end
]]

describe("hopsh check, in several processes, #hopsh", function()
  local folder = Folder.between(before_each, after_each)

  local function command(code, file_name)
    local start = ("local FOLDER = %q\n"):format(folder:path "")
    local path = folder:write(file_name or "ops.lua", start .. PRELUDE .. code)
    return ("%s check --layout contiguous --load %s"):format(host.hopsh, host.quote(path))
  end

  it("prints what one process would, with what the ops print", function()
    local check = command(
      [[
      print "loaded"
      local has_spoken
      define "first"
      define("talks", function(x)
        if x.dtype == "float16" and not has_spoken then
          has_spoken = io.write "said\0\n" and io.stderr:write "complained\n"
        end
        return x:clone()
      end)
      define("wrong", function(x) return -x end)
      define "last"
    ]],
      "it's $(odd) `name`\n.lua"
    )
    local alone = host.run(check .. " --jobs 1")
    assert.matches("^loaded\ncheck.*\ntalks +said%z\nok.*\nwrong +FAILED.*\nlast +ok", alone.stdout)
    assert.same({ 1, "complained\n" }, { alone.status, alone.stderr })
    assert.same(alone, host.run(check .. " --jobs 3"))
  end)

  it("goes on with later ops while one is slow, and keeps their order", function()
    local result = host.run("timeout 300 " .. command [[
      define("waits", function(x)
        while not exists "reached" do os.execute "sleep 0.05" end
        return x:clone()
      end)
      for i = 1, 6 do define("quick" .. i) end
      define("last", function(x) touch "reached" return x:clone() end)
    ]] .. " --jobs 5")
    assert.equal(0, result.status, result.stdout .. result.stderr)
    assert.matches("\nwaits +ok.*\nquick6 +ok.*\nlast +ok.*\n8 passed", result.stdout)
  end)

  it("names an op that ends its process, and checks the others", function()
    local result = host.run(command [[
      define("killed", function() io.stderr:write "last words" os.execute "kill -KILL $PPID" end)
      define("quits", function() os.exit(0) end)
      define "sound"
    ]] .. " --jobs 2")
    assert.equal(1, result.status)
    assert.matches("\nkilled +FAILED: its process ended with signal 9", result.stdout)
    assert.matches("\nquits +FAILED: its process ended with status 0", result.stdout)
    assert.matches("\nsound +ok.*\n1 passed, 2 failed\n$", result.stdout)
    assert.matches("^last words", result.stderr)
  end)

  it("replaces a process whose device has failed", function()
    local result = host.run(command [[
      for i = 1, 3 do
        define("spoils" .. i, function(x)
          function hop.sync() error "the device is lost" end
          return -x
        end)
      end
      define("sound", function(x) hop.sync() return x:clone() end)
    ]] .. " --jobs 2")
    assert.same({ 1, "" }, { result.status, result.stderr })
    assert.matches("\nspoils3 +FAILED: result 1.*\nsound +ok.*\n1 passed, 3 failed", result.stdout)
  end)

  it("works alone if no other process can start", function()
    local result = host.run(command [[
      assert(not exists "loaded", "only once")
      touch "loaded"
      define "sound"
    ]] .. " --jobs 2")
    assert.equal(0, result.status)
    assert.matches("\nsound +ok.*\n1 passed", result.stdout)
    assert.matches("^hopsh: going on in one process.*only once\n$", result.stderr)
  end)

  -- The signal goes to the first process alone. The worker holds a pipe open for as long as it
  -- runs, so `cat` ends only when that has.
  for signal, status in pairs({ INT = 130, KILL = 137 }) do
    it("leaves nothing running after SIG" .. signal, function()
      local check = command [[
        define("spins", function()
          local pipe = io.open(FOLDER .. "pipe", "w")
          pipe:write "started\n":flush()
          while true do end
        end)
      ]]
      local script = [[
        mkfifo %s; env --default-signal=INT %s --device cpu --jobs 2 & exec 3< %s
        read -r _ <&3; kill -%s $!; wait $!; echo "status $?"; timeout 60 cat <&3
      ]]
      local pipe = host.quote(folder:path "pipe")
      local result =
        host.run("timeout 300 bash -c " .. host.quote(script:format(pipe, check, pipe, signal)))
      assert.equal(0, result.status)
      assert.matches("status " .. status, result.stdout)
    end)
  end

  it("shows a terminal which ops are running, and clears that", function()
    local typist = host.c_program "spec/hopsh/typist.c"
    finally(function()
      os.remove(typist)
    end)
    local check = command 'define "one" define "two"' .. " --jobs 2"
    local screen = host.run(typist .. " " .. host.quote(check)).stdout
    assert.matches("\r0 of 2 done; at one", screen)
    assert.matches("\r +\rone +ok.*\r\n2 passed, 0 failed\r\n$", screen)
  end)
end)
