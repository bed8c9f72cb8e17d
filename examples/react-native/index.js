// Lists the devices of llama.rn's ggml, which needs no model, beside the version of whisper.rn's engine.

const { registerRootComponent } = require('expo');
const { getBackendDevicesInfo } = require('llama.rn');
const { createElement, useEffect, useState } = require('react');
const { Text } = require('react-native');
const { libVersion } = require('whisper.rn/index');

/** @returns {import('react').ReactElement} */
function App() {
  const [devices, setDevices] = useState('');
  useEffect(() => {
    getBackendDevicesInfo().then((found) => setDevices(JSON.stringify(found, null, 2)), (error) => setDevices(String(error)));
  }, []);
  return createElement(Text, { style: { margin: 24, marginTop: 64 } }, `whisper.cpp ${libVersion}\n${devices}`);
}

registerRootComponent(App);
