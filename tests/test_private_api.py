"""Each private name of another library that we use. An upgrade that drops one fails here, under that name."""

import inspect
import pkgutil

import pytest


@pytest.mark.parametrize(
    "name",
    [
        "hydra._internal.config_loader_impl:ConfigLoaderImpl.load_configuration",
        "hydra._internal.config_search_path_impl:ConfigSearchPathImpl",
        "hydra._internal.core_plugins.basic_launcher:BasicLauncher",
        "hydra._internal.utils:create_config_search_path",
        "hydra._internal.utils:get_args_parser",
        "hydra.core.singleton:Singleton.get_state",
        "hydra_plugins.hydra_submitit_launcher.config:BaseQueueConf",
        "submitit.core.utils:FailedJobError",
        "submitit.core.utils:UncompletedJobError",
        "submitit.local._local:Controller",
        "torch:ops.mkldnn._is_mkldnn_bf16_supported",
        "torch:ops.mkldnn._linear_pointwise",
        "torch:ops.mkldnn._reorder_linear_weight",
    ],
)
def test_it_is_still_there(name):
    assert callable(pkgutil.resolve_name(name))


def test_hydras_launcher_still_calls_a_job_with_our_five_arguments():
    call = pkgutil.resolve_name("hydra_plugins.hydra_submitit_launcher.submitit_launcher:BaseSubmititLauncher.__call__")
    expected = ["self", "sweep_overrides", "job_dir_key", "job_num", "job_id", "singleton_state"]
    assert list(inspect.signature(call).parameters) == expected
