<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="inferdiff" tests="7" failures="1" skipped="1" errors="0">
    <testcase classname="pool.onnxruntime.cpu" name="status: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: both run.</system-out>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="outputs: 1.18 to 1.19">
      <failure message="pool on ONNX Runtime 1.18 → 1.19: output y differs: it is off by 0.64 of its largest value.">Setting optimization to none restores the outputs, at latency 1.11× [1.03–1.20].</failure>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="latency: 1.18 to 1.19">
      <skipped message="pool on ONNX Runtime 1.18 → 1.19: latency is inconclusive: 33.9 µs → 26.9 µs, 0.79×." />
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="peak_memory: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: peak memory is the same: 53.6 MiB → 50.1 MiB, 0.93× [0.93–0.94].</system-out>
    </testcase>
    <testcase classname="pool.onnxruntime.cpu" name="leak: 1.18 to 1.19">
      <system-out>pool on ONNX Runtime 1.18 → 1.19: no leak; a leak of 22 B for each inference, or 1.52 KiB for each load, would have shown.</system-out>
    </testcase>
    <testcase classname="rows.onnxruntime.cpu" name="status: 1.18 to 1.19">
      <system-out>rows on ONNX Runtime 1.18 → 1.19: both run.</system-out>
    </testcase>
    <testcase classname="rows.onnxruntime.cpu" name="peak_memory: 1.18 to 1.19">
      <system-out>rows on ONNX Runtime 1.18 → 1.19: peak memory is the same: 53.4 MiB → 49.8 MiB, 0.93× [0.92–0.94].</system-out>
    </testcase>
  </testsuite>
</testsuites>
